profd-install(7)

# NAME

profd-install - installing profd, and what it needs of the kernel

# ON ANY LINUX

A release is a tarball and a wheel for each of x86-64 and aarch64. Its programs
bring all of their libraries, the C library too, so they run on any distribution,
and in a container that holds nothing else. On Debian 12, in the source folder, this
builds all four in _build-release_:

```
packaging/build-release
```

Name *x86_64* or *aarch64* after it to build only that. Each file has about 13 MB,
and about 32 MB unpacked. An aarch64 machine builds only its own.

## With pip

```
pip install --no-index --find-links build-release profd
```

This puts *profd*, *profctl* and the module of *profd-python*(3) into the virtual
environment. The environment need not be that of the program to be profiled. Run
*profd stop* after an upgrade, and before you delete the environment.

*sudo* has a PATH of its own, so *sudo profd* says "command not found". Give it the
path:

```
sudo "$(command -v profd)" attach PID
```

The same holds for _/usr/local/bin_ where sudo leaves that out, as on Red Hat's
systems. Whoever can write to the environment decides what root then runs.

## From the tarball

```
sudo tar -C /usr/local --strip-components=1 -xf profd-*-linux-x86_64.tar.gz
sudo systemd-sysusers
sudo systemctl daemon-reload
sudo systemctl enable --now profd.service
```

The last three are for systemd, whose units expect _/usr/local_. Otherwise the
tarball works wherever it is unpacked. Keep _bin_ and _lib_ together; a link to a
program may lie anywhere. An example of the configuration is in _share/doc/profd_,
and the Python module in _share/profd/python_, for PYTHONPATH.

## What a release leaves out

- Certificates. For *https://*, where the host has no
  _/etc/ssl/certs/ca-certificates.crt_, set PROFD_FLEET_CA_FILE.
- Time zones. Without the host's, times are in UTC.
- The rarer character sets, for source files that are not in UTF-8.
- Graphviz, and NVIDIA's library. The host's are used.
- Modules that look up users and groups in a directory. The host's are used, if they
  work with glibc 2.36.
- From the wheel, the systemd units.

Its programs need _/proc_, and refuse to run set-uid or with file capabilities. The
host's security updates do not reach their libraries; build the release again for
those. _share/doc/profd/licences_ has the version and the licence of each.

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

Where there is no apt, *packaging/install-deps* names what is missing. Once that is
there, pip can build a clone too. It installs the programs and the module, which use
the machine's own libraries:

```
pip install git+file:///path/to/profd
```

# MUSL

CPython on musl, as in Alpine's images, is profiled like any other, whichever C
library profd itself has. These things differ:

- *--heap* needs musl 1.2.2 or later, which Alpine has from 3.13.
- Waiting for the GIL counts as waiting for a lock, and _gil\_wait\_s_ and
  _gil\_block\_s_ are left out.
- musl has no unwinding tables. With *--native*, a sample inside the C library keeps
  its Python frames but loses the native ones between, and so does every sleeper.

profd is tested with CPython 3.11 on Debian's musl, on x86-64, and not on Alpine
itself.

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
|  1
:  works
:  only *profd run*
|  2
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

profd has run on aarch64 only under QEMU, on one CPU, with Debian 12's kernel 6.1
(4 KiB pages), glibc and CPython 3.11. That includes kernel capture through the
installed unit. Nothing has run on real hardware, on several CPUs, with 16 or 64 KiB
pages, or on another CPython, and the cost is unmeasured. The tarball's programs have
only been started and have read a saved profile.

profd sets no hardware breakpoints on aarch64, where the kernel steps over them by
a flag that ptrace also uses. So the time of a short system call may go to a line
that runs just after it, and with *--heap* a process that was asleep makes its
first allocations unseen. A thread that sleeps in a function with no frame of its
own shows no native callers.

# SEE ALSO

*profctl*(1), *profd.conf*(5), *profd-fleet*(7), *profd-python*(3),
*profd-recipes*(7), *profd-safety*(7), *profd*(8)
