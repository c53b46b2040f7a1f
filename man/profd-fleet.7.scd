profd-fleet(7)

# NAME

profd-fleet - profiles beyond one host

# SYNOPSIS

*profctl serve* [*--listen* _ADDR_] [*--token-file* _FILE_] [*--allow-host* _NAME_]

# SERVE

*profctl serve* answers HTTP requests from the daemon's recordings. It runs until
SIGINT or SIGTERM, and outlasts restarts of the daemon.

*--listen* _ADDR_
	_HOST_:_PORT_, [_IPv6_]:_PORT_, a _PORT_ on loopback, or :_PORT_ on every IPv4
	interface. Port 0 takes a free one. Default: _127.0.0.1:7763_.

*--token-file* _FILE_
	Holds one word that every request must carry; *PROFD_SERVE_TOKEN* can hold it
	instead. Any address but loopback needs one. Clients send *Authorization:
	Bearer* _TOKEN_ or, like browsers and pprof, give it as the password of any
	user name. The server has no TLS: across a network, put a proxy in front.

*--allow-host* _NAME_
	A further name for the Host header; may repeat. Without it, requests must be
	for *localhost*, the host in *--listen* or a loopback address; beyond
	loopback, also for any IP address or the machine's host name. This keeps out
	web pages that point a name of their own at the server.

It shows what its user may read, source files included, to everyone whom it lets
in. *Without a token, that is every user of the machine.*

## Paths

*recording=*_NAME_ or _PID_, or *id=*_N_, selects one recording on every path but
_/metrics_. No request can name a file.

_/_
	The HTML report. It takes *since*, *until*, *at*, *last*, *window*, *mode*,
	*column*, *include*, *exclude*, *thread* and *mine=1*, as *profctl export*
	does; times are in the server's zone. With no parameter, it lists the
	recordings.

_/debug/pprof/profile_
	The CPU profile of the next *seconds*: 30 unless given, at most 3600. With no
	recording selected it has them all. Samples carry the labels *recording*,
	*host*, *pid* and *thread*, and the recording's own.

_/debug/pprof/heap_, _/debug/pprof/allocs_
	Go's four heap sample types, for recordings made with *--heap*; the two differ
	in which is shown first. As in Go, *inuse* is as of now and *alloc* is the sum
	so far, here of the stored history. With *seconds*, it waits, and *alloc* is of
	that stretch alone.

_/metrics_
	These, in Prometheus's format, for each recording that has not ended and with
	its name as the label *recording*:

[[ *profd_cpu_seconds_total*
:[ by *kind*: python, native, system, or lost with its samples
|  *profd_resident_memory_bytes*
:  of all its processes; absent while it is paused
|  *profd_heap_live_bytes*
:  an estimate; only with *--heap*
|  *profd_cost_seconds_total*
:  time that threads were held, plus profd's CPU time
|  *profd_overhead_ratio*
:  that cost now, as *--max-overhead* counts it
|  *profd_samples_total*
:  CPU samples that were kept
|  *profd_lost_samples_total*
:  by *reason*; see *profd-safety*(7)
|  *profd_lost_heap_samples_total*
:  only with *--heap*
|  *profd_recording_info*
:  1, with *state*, *python* and the labels, as in *label_env*

Counters start at 0 with the server and are up to a second behind. They do not
fall when history expires or is reset.

An error is one line of text, with status 400 for a wrong parameter, 401 for the
token, 403 for the Host header, 404 for what is not recorded or not the user's,
and 503 while the daemon is away. Each answer is made by a process of its own, so
a slow one holds up no other. Past 64 CPU profiles at once, 16 of either heap path,
8 reports or 8 scrapes of metrics, further requests for that path get 503.

## As a service

_profd-serve.service_ runs it as a throwaway user in the group *profd*, with no
capabilities. Since that group reads every recording, the unit needs a token even
on loopback. Its reports have the source files that every user may read.

```
sudo sh -c 'umask 077; head -c 20 /dev/urandom | base32 > /etc/profd/serve.token'
echo 'OPTIONS=--listen :7763' | sudo tee /etc/profd/serve.env    # optional
sudo systemctl enable --now profd-serve
go tool pprof "http://me:$TOKEN@localhost:7763/debug/pprof/profile?seconds=10"
```

For Prometheus:

```
scrape_configs:
  - job_name: profd
    authorization: {credentials_file: /etc/prometheus/profd.token}
    static_configs: [{targets: ["web1:7763"]}]
```

The tests use Go's pprof and promtool. Pyroscope's and Parca's scrapers follow the
same convention, but have not been tried. Turn off their other Go profiles, such as
_goroutine_, which get 404.

The command needs libmicrohttpd. *meson setup -Dserve=disabled* builds without it.

# SEE ALSO

*profctl*(1), *profd*(8), *profd-safety*(7)
