// A qemu plugin that counts executed instructions, and prints the total so far to standard error each time
// that the program calls getppid(). The count is exact for a program with one thread.
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>

// Debian ships no header for the plugin interface. This is version 1 of it, as in qemu 7.2.
extern "C" {
using PluginId = uint64_t;
struct Block;
enum InlineOperation { kAddUint64 };
using OnSyscall = void(PluginId, unsigned cpu, int64_t number, uint64_t, uint64_t, uint64_t, uint64_t,
                       uint64_t, uint64_t, uint64_t, uint64_t);

size_t qemu_plugin_tb_n_insns(const Block*);
void qemu_plugin_register_vcpu_tb_exec_inline(Block*, InlineOperation, void* counter, uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(PluginId, void (*)(PluginId, Block*));
void qemu_plugin_register_vcpu_syscall_cb(PluginId, OnSyscall*);

int qemu_plugin_version = 1;
}

namespace {

constexpr int64_t kGetppid = 173;  // on 64-bit Arm
uint64_t executed = 0;

void on_translation(PluginId /*id*/, Block* block) {
  qemu_plugin_register_vcpu_tb_exec_inline(block, kAddUint64, &executed, qemu_plugin_tb_n_insns(block));
}

}  // namespace

extern "C" int qemu_plugin_install(PluginId id, const void* /*info*/, int /*argc*/, char** /*argv*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, [](PluginId, unsigned, int64_t number, auto...) {
    if (number == kGetppid) std::fprintf(stderr, "executed %" PRIu64 "\n", executed);
  });
  return 0;
}
