#include <string_view>

#include "converter/passes/passes.h"
#include "ir/verifier.h"
#include "support/messages.h"

namespace qport {
namespace {

struct Pass {
  std::string_view name;
  bool (*run)(Graph&);
  bool late = false;  // it would hide a pattern from the others, so it waits until they are done
};

// Patterns are recognised before their pieces can be folded away.
constexpr Pass kPasses[] = {
    {"remove_identities", remove_identities},
    {"recognise_functions", recognise_functions},
    {"recognise_normalization", recognise_normalization},
    {"recognise_shuffles", recognise_shuffles},
    {"cancel_transposes", cancel_transposes},
    {"recognise_global_pools", recognise_global_pools},
    {"sink_reshapes", sink_reshapes},
    {"fold_pads", fold_pads},
    {"merge_affine", merge_affine},
    {"fold_into_previous_layer", fold_into_previous_layer},
    {"fuse_residuals", fuse_residuals},
    {"fuse_activations", fuse_activations},
    {"fold_into_next_layer", fold_into_next_layer, true},
    {"fuse_binary_clamps", fuse_binary_clamps, true},
    {"replace_trivial_transposes", replace_trivial_transposes, true},
    {"absorb_conversions", absorb_conversions, true},
    {"fold_constants", fold_constants, true},
};

// Real models settle in three or four rounds. The graph is correct after any number.
constexpr int kMaxRounds = 16;

bool run_round(Graph& graph, bool with_late_passes) {
  bool changed = false;
  for (const Pass& pass : kPasses) {
    if (pass.late && !with_late_passes) continue;
    within(text("the pass {}", pass.name), [&] {
      if (!pass.run(graph)) return;
      verify(graph);
      changed = true;
    });
  }
  return changed;
}

}  // namespace

void simplify(Graph& graph) {
  verify(graph);
  for (const bool with_late_passes : {false, true}) {
    for (int round = 0; round < kMaxRounds; ++round) {
      if (!run_round(graph, with_late_passes)) break;
    }
  }
}

}  // namespace qport
