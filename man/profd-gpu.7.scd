profd-gpu(7)

# NAME

profd-gpu - GPU time and memory for each line of Python

# SYNOPSIS

```
sudo profd attach 8597
profctl top --sort gpu
profctl report --by function --sort gpu_bytes
profctl export --column gpu -o gpu.svg
```

# DESCRIPTION

A recorded process that uses a GPU gets three more columns. There is nothing to
turn on; *gpu = no* in *profd.conf*(5) turns them off. Without a GPU they are
absent.

[[ *gpu_s*
:[ time that a GPU worked for the process while it was here; two GPUs add up
|  *gpu_bytes*
:  the mean GPU memory that the process held while it was here
|  *max_gpu_bytes*
:  the most that it held

The memory is that of the whole process as the driver sees it, a framework's
cache included. It is not what the line allocated.

*Figures for a line are estimates.* profd asks five times a second, and NVIDIA's
driver gives whole percentages of periods that last from 1/6 s to 1 s. profd sees
neither single kernels nor which line launched them.

*None of this has been run on a real GPU.* The tests use a stand-in for NVIDIA's
library, which follows its documented interface, and fdinfo samples in the kernel's documented
format.

# WHICH LINES GET THE TIME

A driver says how long a GPU worked for a process, not for which thread. profd
shares each reading out among the samples of the stretch that it is about:

. First to the lines at which a Python thread was inside a GPU library, spinning
  or asleep, for as long as it was there. This is mostly the line that
  synchronizes, such as *loss.item()*, and not those that queued the work.
. The rest to the lines of the one thread that has lately been in those libraries
  most, by the time that it spent on each. If profd has seen none there, the
  thread that has lately used most CPU stands in, or else the main thread.

Other threads get nothing, nor do threads without Python frames. Memory readings
go to the same lines. The libraries are known by name: those of CUDA, ROCm, Level
Zero, OpenCL, Vulkan and Mesa, and libdrm.

# SOURCES

*NVIDIA*
	Once a recorded process has _/dev/nvidia\*_ open, profd loads the driver's
	_libnvidia-ml.so.1_ from the system's library path. It must run in the
	host's pid namespace. With MIG there is memory and no time.

	Where the driver refuses figures for each process, profd uses those of the
	whole device, and every view says that they are *device-wide*. They include
	other programs. The time is split evenly among the recorded processes that
	may be on the device; each shows all of its memory.

*AMD, Intel and other DRM drivers*
	From _/proc/PID/fdinfo_ of the process's _/dev/dri_ descriptors, from Linux
	5.19. The time is that of each client's busiest engine. The memory is the
	device's own or, on an integrated GPU, the host memory that it uses. ROCm
	work that goes through _/dev/kfd_ may not be counted.

profd notices a process's GPU within about a second of its being opened, later if
it has thousands of descriptors, and new device nodes within five. Work before
that is not counted.

# WHEN A DRIVER FAILS

One process, *profd-gpu*, makes every call into a driver. It runs only while the
host has _/dev/nvidiactl_ or a render node and something is recorded. Nothing
waits for it. If it dies, or is silent for 10 s, the daemon logs that once and
starts another after a pause that grows from 1 s to 5 min. All other columns go
on, and views say for how long there was no reading. The CPU time of *profd-gpu* is
not part of any recording's cost.

_profd.service_ allows NVIDIA's devices and no others; fdinfo needs none.

# SEE ALSO

*profctl*(1), *profd.conf*(5), *profd*(8)
