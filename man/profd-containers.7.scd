profd-containers(7)

# NAME

profd-containers - recording containers and pods by their names

# DESCRIPTION

```
profctl ps
sudo profd attach --container api
sudo profctl report api
```

profd runs on the host and knows the containers of Docker, podman, containerd and
CRI-O. A container needs no capability and no file of profd's.

*profctl ps* shows each Python process's container and pod. Without root it names
only your own containers and those in recordings that you may read.

# ATTACHING

*profd attach --container* _NAME_|_ID_
	Records a container. Six digits of its id will do. The recording goes on when
	the container restarts, or when another one takes its name. In Kubernetes the
	name is the one in the pod's spec.

*profd attach --pod* [_NAMESPACE_/]_NAME_
	Records all containers of a pod together, in Kubernetes or podman. With
	*--container* beside it, records only that one.

The container must be running. If several fit, profd asks which. The same flags
select a recording in *profd detach*, *pause* and *resume*, and in *profctl*, where a
plain _TARGET_ may also be a pod's or a container's name. They still find it when the
pod is gone, and also if it was attached by pid.

# RULES

```
[rule pods]
namespace = *
annotation = example.com/profile=true
label = cluster=eu
```

These keys of a rule in *profd.conf*(5) describe containers. Each takes a shell
pattern.

*container* = _PATTERN_
	The name, or the start of the id.

*pod* = [_NAMESPACE_/]_PATTERN_
	The pod's name.

*namespace* = _PATTERN_
	The pod's namespace in Kubernetes. *\** matches every pod.

*image* = _PATTERN_
	The image, with or without its registry and its tag: *python* and *python:3.\**
	both match _docker.io/library/python:3.12_.

*annotation* = _KEY_=_PATTERN_
	An annotation of the pod, so that a team can opt in from its own manifest. It
	counts as it was when the pod started. Outside Kubernetes it is one of the
	container's, as *podman run --annotation* sets it.

A rule with any of these keys makes one recording for each container that runs Python.
It is named after the container or, in Kubernetes, _POD_._CONTAINER_. It follows restarts,
and ends once the container has stayed away for six minutes. So does the recording of a
Kubernetes pod that was attached by name.

Such a rule knows Python by the word "python" in the path of the program, or of a file
that it has mapped. Attach to any other by name.

# LABELS

A recording of a container has the labels *container*, *pod*, *namespace*, *image* and
*container_id*, as far as they apply. These are the names that cAdvisor and Pyroscope use.
They appear in JSON, in saved files, on pprof samples, on Prometheus series and in the
fleet; see *profd-fleet*(7). A *--label* with the same key takes precedence, and only root
may give one.

A label is only put where it is true. After a deploy, each process keeps the image that
it ran, so *--by label:image* compares the two. This reaches back 32 restarts. A recording
of a whole pod has no *container* where several containers ran Python.

# WHAT THE DAEMON NEEDS

Every runtime leaves a process as the parent of a container: _conmon_ or
_containerd-shim_. profd reads that process's command line, and the runtime's files through
its _/proc/PID/root_. So the runtime's folders may be anywhere, and nothing is configured.

A daemon that runs in a container itself needs *no folder of the host*, and no runtime's
socket, mounted for this. It needs:

- the host's pid namespace;
- user 0, with CAP_SYS_PTRACE;
- no AppArmor or SELinux profile that keeps it from looking into the host's processes.

If it is kept out, *profctl status* says so in a note.

containerd keeps a pod's annotations, and the image of a container outside Kubernetes, in
no such file. For these the daemon asks once, over containerd's Unix socket, which it
reaches in the same way. It only reads, and uses no network.

# TRUST

A process has no say in what it is called. Its environment, its command line and the files
in its container are not consulted, and neither labels nor annotations can rename a pod.
A container that runs inside another one goes by the outer one's name. In names, any
character that the runtimes do not allow becomes an underscore.

Any user can give a recording any _name_, so in scripts select by *--pod* and
*--container*.

A rootless container is whatever its user says it is. To root and other users it is
therefore _NAME_*@*_USER_, and has no pod, image, id or annotation. It matches only a
*container* that has an *@* too, such as *web@alice* or *\*@\**.

# LIMITS

- It has run with podman 4.3 and 5.8, containerd 1.6 and Docker 20.10. CRI-O is read as its
  source describes it, and has not been run. Its _conmon-rs_ is not known, and a
  process that *kubectl exec* starts under it has no container.
- Pods that run on Docker through cri-dockerd show as containers, without a pod.
- Processes inside gVisor or a virtual machine cannot be seen from the host.

# SEE ALSO

*profctl*(1), *profd.conf*(5), *profd-fleet*(7), *profd-kubernetes*(7), *profd*(8)
