/*
 * The one object of BPF code, which clang builds and the daemon carries within it. The headers of
 * this folder hold its parts, since joining several objects would take one more tool.
 *
 * Linux 6.1 allows calls eight deep, the steps of bpf_loop included, and copy_chunk is that deep.
 * Later kernels allow more, so try any change with tests/install/boot-debian.
 */
#include "daemon/collect/kernel/bpf/family.h"
#include "daemon/collect/kernel/bpf/filter.h"
#include "daemon/collect/kernel/bpf/sample.h"
#include "daemon/collect/kernel/bpf/signals.h"

/* The kernel lets only programs with a licence compatible with its own read user memory. */
char licence[] SEC("license") = "Dual MIT/GPL";
