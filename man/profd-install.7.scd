profd-install(7)

# NAME

profd-install - installing profd, and what it needs of the kernel

# THE DEBIAN PACKAGE

On Debian 12, in the source folder:

```
packaging/build-deb
sudo apt install ./build-deb/profd_*.deb
```

The first command installs what the build needs, builds the package and checks it
with lintian. The package holds both programs, the manual, the Python module,
_/etc/profd/profd.conf_, completion for three shells, and these units:

[[ *Unit*
:[ *After installing*
|  _profd.socket_, _profd.service_
:  enabled and running; nothing is recorded until you attach or write a rule
|  _profd-push.service_, _profd-serve.service_
:  disabled; see *profd-fleet*(7)

It makes the group *profd*, whose members may read every recording, and the user
*profd*, as whom readers run.

An upgrade restarts the units that run, and live recordings go on after a short
gap. A daemon that *profd attach* started, without systemd, stays the old one
until *profd stop*. History outlives an upgrade and a removal; *apt purge* deletes
it.

# FROM SOURCE

From a clone or from the tarball of *meson dist*:

```
packaging/install-deps
meson setup build
meson compile -C build
sudo meson install -C build
sudo systemd-sysusers
sudo systemctl daemon-reload
sudo systemctl enable --now profd.service
```

The first command installs the libraries and tools that the build needs. Among
them are libbpf and clang, which compiles the BPF program into the daemon; no
compiler is needed where profd runs.

The last three are for systemd. Enable _profd.socket_ instead to have the daemon
start on first use; rules and earlier recordings then wait for that too. An
existing _/etc/profd/profd.conf_ is kept.

[[ *Option of meson setup*
:[ *Leaves out*
|  *-Dfleet=disabled*
:  *profctl push*, *--fleet* and libcurl
|  *-Dserve=disabled*
:  *profctl serve* and libmicrohttpd
|  *-Dtests=false*
:  the programs that only the tests need

By default the first two are built if their library is found.

# COMPLETION

In bash (with the package bash-completion), zsh and fish, Tab completes commands,
flags, formats, columns, the names of recordings, saved profiles, and the pids and
units of Python processes. The shells ask the installed programs, by running them
with *--complete*.

# BPF

Kernel capture (see *TRIGGERS* in *profd*(8)) needs:

- Linux 6.1 or later with BTF, which shows as _/sys/kernel/btf/vmlinux_. Debian
  12's kernel has both.
- CAP_BPF and CAP_PERFMON, and no seccomp filter that refuses *bpf*(2).
  _profd.service_ has these. Readers can never call *bpf*(2).
- Perf events, as below.

Without it, a process that cannot be held gets brief ptrace stops, which cost
more, and _profd.service_ cannot read seccomp filters, so *--heap* declines in
containers. A daemon that root starts from a shell reads them by ptrace instead. To do
without BPF by choice, set *trigger = ptrace* in *profd.conf*(5). *profd doctor* says
what applies.

# PERF EVENTS

Without perf events a timer has the running threads read from outside, and touched
memory is not measured.
Debian's kernels set _kernel.perf_event_paranoid_ to 3, at which they want
CAP_SYS_ADMIN for any perf event, so _profd.service_ has that capability. Its
filters still refuse *mount*(2) and *setns*(2), and readers hold no
capability.

Where the setting is 2 or less, the service can do without it. Put this in
*systemctl edit profd*:

```
[Service]
CapabilityBoundingSet=~CAP_SYS_ADMIN
```

Lowering the setting lets every user open perf events on their own processes, so
the package leaves it alone.

# YAMA

By _kernel.yama.ptrace_scope_:

[[ *Scope*
:[ *Root's daemon*
:[ *A user's own daemon*
|  0
:  works
:  works
|  1, 2
:  works
:  refused
|  3
:  refused
:  refused

A refusal covers *--nonblocking* too, since Yama guards a process's memory as
well. Only a reboot lowers the scope from 3. *profd doctor* names the setting that
is in the way.

# AARCH64

On an x86-64 machine, *packaging/build-deb arm64* cross-builds the package against
libraries that it unpacks in _~/.cache/profd_. With meson alone:

```
meson setup build-arm64 -Dtests=false --cross-file packaging/aarch64.cross \\
    --cross-file "$(packaging/make-sysroot)/sysroot.cross"
```

profd has run on aarch64 only under QEMU, on one CPU, with Debian 12's kernel
(4 KiB pages), glibc and CPython 3.11. The package passed *boot-debian*'s checks
there. So did one or two tests each of
mixed stacks, *--native* (also with signed return addresses), *dump*, *census*,
*--heap* (also into a thread that is using SVE), and of calls that an ignored signal
interrupts. Nothing has run on real hardware, on several CPUs, with 16 or 64 KiB
pages, or on another CPython, and the cost is unmeasured. The offsets of the other
versions come from their headers and the cross compiler.

profd sets no hardware breakpoints on aarch64, where the kernel steps over them by
a flag that ptrace also uses. So the time of a short system call may go to a line
that runs just after it, and with *--heap* a process that was asleep makes its
first allocations unseen. A thread that sleeps in a function with no frame of its
own shows no native callers.

# CHECKING A RELEASE

These need root, take minutes, and are not part of *tests/run*. The first two fetch
packages from the mirror that apt uses, or from *--mirror* _URL_.

*tests/install/bare-root* _PACKAGE_ [_OLDER_]
	Installs into a fresh debootstrap root, attaches, exports, upgrades and
	purges.

*tests/install/boot-debian* [*--arch* _ARCH_] _PACKAGE_
	Boots Debian's kernel under QEMU, and uses the installed unit at each Yama
	scope, with *--heap* too. It uses KVM where that works. With *--tests* _WORDS_
	it runs pytest there with those arguments instead, and *--cpu* _MODEL_ chooses
	the emulated processor.

*tests/install/from-source*
	Installs the last commit from a clone and from the tarball, and uses each.

# SEE ALSO

*profctl*(1), *profd.conf*(5), *profd-fleet*(7), *profd-recipes*(7),
*profd-safety*(7), *profd*(8)
