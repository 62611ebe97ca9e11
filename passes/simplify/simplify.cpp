#include "ir/verifier.h"
#include "passes/passes.h"

namespace qport::passes {

void simplify(Graph& graph) {
  // Real models settle in three or four rounds. The graph is correct after any number.
  constexpr int kMostRounds = 16;
  // Patterns are recognised before their pieces can be folded away.
  std::vector<Pass> passes = {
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
  };
  verify(graph);
  run_passes(graph, passes, kMostRounds);
  fold_attention_scales(graph);
  // These would hide a pattern from the others, so they wait until those are done.
  passes.insert(passes.end(), {{"fold_into_next_layer", fold_into_next_layer},
                               {"fuse_binary_clamps", fuse_binary_clamps},
                               {"replace_trivial_transposes", replace_trivial_transposes()},
                               {"absorb_conversions", absorb_conversions()},
                               {"fold_constants", fold_constants}});
  run_passes(graph, passes, kMostRounds);
}

}  // namespace qport::passes
