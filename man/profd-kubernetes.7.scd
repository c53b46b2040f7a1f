profd-kubernetes(7)

# NAME

profd-kubernetes - profd on every node, as a sidecar, or under kubectl debug

# DESCRIPTION

One image serves three ways. The DaemonSet can do the most, and changes no pod.

[[ *Way*
:[ *Takes*
:[ *Lacks*
|  DaemonSet
:  the right to run a pod with _hostPID_
:  marks and windows from inside a program
|  sidecar
:  a change to the pod, and a restart
:  exact samples, *--heap* under seccomp, lasting history
|  *kubectl debug*
:  SYS_PTRACE
:  the same

# THE IMAGE

On Debian 12, in the source folder:

```
packaging/build-image
```

This builds a release and prints the path of its image, an archive of 13 MB. It needs no
registry and no container engine. Given a release's tarball, also one for aarch64, it packs
that instead. The image holds the release and Mozilla's certificates. It has no shell, and not
the library by which NVIDIA's GPUs are measured. Its command is *profd serve*.

The image's name is _localhost/profd:VERSION_. Load it with *podman load -i* and push it to your
registry, or put it on each node with *ctr -n k8s.io images import*.

# ON EVERY NODE

```
helm install profd packaging/chart -n profd --create-namespace \\
    --set image.repository=registry.example.com/profd
sudo install packaging/kubectl-profd /usr/local/bin
```

A pod opts in with an annotation, whose value is *cpu*, or *heap* to sample allocations too.
Adding it to a pod that runs already has no effect.

```
metadata:
  annotations:
    profd/record: heap
```

*kubectl profd* _COMMAND_ [_NAMESPACE_/]_POD_ runs a command of *profctl*(1), or *attach*,
*detach*, *pause* or *resume*, on the pod's node. That works after the pod has been deleted
too, with the source that it ran. It needs the right to exec into the pods in the namespace
_profd_, or in the one that *PROFD_NAMESPACE* names. *export* writes to standard output.

```
kubectl profd report prod/shop
kubectl profd leaks prod/shop
kubectl profd export prod/shop --format html >shop.html
kubectl profd attach prod/till --heap    # a pod that did not opt in
```

History stays on the node, through upgrades and *helm uninstall*. It is lost with the node,
unless *push* has sent it on.

## Values

_packaging/chart/values.yaml_ describes them all. A misspelt one is refused.

*rules*
	Rules of *profd.conf*(5) by name, with the keys of *profd-containers*(7). They are
	tried after the annotation, in the order of their names. *unit* and *cgroup* are
	refused, since a pod does not see the node's cgroups by their paths.

*settings*
	The *[daemon]* section of *profd.conf*(5).

*optIn*
	With *false*, the annotation is ignored.

*historyPath*
	The folder on the node. Default: _/var/lib/profd_.

*serve.secret*
	A Secret with the key _token_. With it, each pod runs *profctl serve* on port 7763; see
	*profd-fleet*(7). Its reports have no source, which only root may see.

*push.url*, *push.secret*
	ClickHouse, and a Secret whose key _credentials_ holds _USER_:_PASSWORD_. With both, each
	pod runs *profctl push* under its node's name. Run *profctl push --init* once beforehand.

*resources*
	The memory limit is 1 GiB, and covers what *kubectl profd* runs. *holders* on tens of millions
	of objects needs more. Set no CPU limit: a thread that profd has stopped would wait for as
	long as profd is throttled.

*extraCapabilities*
	*[SYS_ADMIN]* where _kernel.perf_event_paranoid_ is above 2, as with Debian's kernels.
	Without it, samples there are less exact and *--heap* declines under seccomp.

```
rules:
  shops: {namespace: prod, pod: shop-*, heap: true, label: [team=checkout]}
settings: {max-size: 500M}
```

A change to the values replaces profd's pods one by one, and recordings go on after a short
gap. If a rule has a mistake, the first new pod does not start, and its log names the line.

## Privileges

The daemon runs as root in the node's pid namespace, with a read-only root, the runtime's
seccomp profile and no token for the API server. Of the node's folders it mounts only
*historyPath*, and *push* reads _/etc/machine-id_. It is not confined by AppArmor or SELinux,
and has these capabilities:

[[ SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE
:[ to read processes, their files and their pods' names
|  PERFMON, BPF, IPC_LOCK
:  to sample in the kernel
|  SETUID, SETGID, SETPCAP, KILL
:  to run readers without privilege, and to end them
|  SYS_NICE
:  to keep stops short

Whoever may exec into such a pod can read and change any process of its node, so guard that as
you guard root. Where Pod Security is enforced, the namespace needs the level _privileged_.
*serve* and *push* run as an ordinary user with no capability.

# AS A SIDECAR

Add this to the pod's _spec_. _/etc/profd/pod.conf_ records every Python in the pod.

```
shareProcessNamespace: true
containers:
  - name: profd
    image: localhost/profd:0.1.0
    env: [{name: PROFD_CONFIG, value: /etc/profd/pod.conf}]
    securityContext:
      runAsUser: 0
      capabilities: {add: [SYS_PTRACE]}
```

```
kubectl exec shop -c profd -- profctl report
```

Give it no CPU limit. With a read-only root, mount an _emptyDir_ on _/run/profd_ and another
on _/var/lib/profd_.

SYS_PTRACE is enough beside the runtime's default capabilities. If you drop all of those, it is
enough for a program that runs as root; for any other, add DAC_READ_SEARCH. A sidecar that runs
as the program's own user needs no capability at all, unless the node has a Yama scope above 0.

# UNDER KUBECTL DEBUG

This joins a pod that runs already, whose container is called _app_:

```
kubectl debug shop --target app -c profd --image localhost/profd:0.1.0 \\
    --profile general --custom packaging/image/debug.yaml
kubectl exec shop -c profd -- profctl report
kubectl exec shop -c profd -- profctl holders 1
kubectl exec shop -c profd -- profd stop
```

The history goes with the container, so first save what you want with *profctl export*. For a
single look, end the first command with *-- profctl dump 1* and read the container's log.
*profd attach* cannot be the container's command, as the daemon would have no container to run in.

# WHAT SYS_PTRACE ALONE LACKS

*profctl status* has a note on each of these, and *profd doctor* names the remedy.

- Perf events and BPF are refused, so the trigger is *timer*: samples are less exact, and touched
  pages are not measured. Add PERFMON and BPF to have them.
- *--heap* declines if the program has a seccomp profile, since only BPF could read that. *dump*,
  *census*, *holders* and *memory* work.
- Without SETUID and SETGID, readers stay root. They still have no capability and can open no file.

# CHECKING IT

*tests/kubernetes/run* builds the image, brings up a node in namespaces of its own, and tries all
of the above there. It needs root and *micromamba*, and is not part of *tests/run*.

It has run with Kubernetes 1.34, containerd 1.6 and Helm 4.2, on one x86-64 node with version 1
of cgroups, where each container had a cgroup namespace as it has under version 2. It has not run
with CRI-O, AppArmor, SELinux or Yama, nor on a cloud's nodes.

# SEE ALSO

*profctl*(1), *profd.conf*(5), *profd-containers*(7), *profd-fleet*(7), *profd*(8)
