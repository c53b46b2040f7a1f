# shellcheck shell=bash
# What the scripts of this folder share.

# The release that the package is built for.
suite=bookworm

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

step() {
	echo "== $*"
}

# The Debian mirror that this machine's apt uses.
host_mirror() {
	# shellcheck disable=SC2016 # apt fills these in
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $suite" |
		grep -m 1 . || die "apt knows no mirror of Debian $suite here. Give --mirror URL"
}

# older_copy PACKAGE FILE: the same package under a lower version, to upgrade from.
older_copy() {
	local tree=$2.tree

	dpkg-deb --raw-extract "$1" "$tree"
	sed -i 's/^Version: .*/&~older/' "$tree/DEBIAN/control"
	dpkg-deb --root-owner-group -Znone --build "$tree" "$2" >/dev/null
	rm -r "$tree"
}

# check_recording PID WRAPPER...: records demo.py with all that needs the kernel's or a library's help.
check_recording() {
	local pid=$1
	shift
	"$@" profd attach "$pid" --name shop --heap --native --trigger kernel
	for _ in {1..30}; do
		sleep 2
		[[ $("$@" profctl leaks shop 2>&1) != *RECEIPTS.append* ]] || break
	done
	"$@" profctl leaks shop | grep RECEIPTS.append
	"$@" profctl report shop --limit 1 | grep 'demo.py:.*Cart.total.*# slow'
	"$@" profctl export shop -f collapsed -o - | grep -cE 'Cart.total[^;]*;[^;]*(memcmp|libc)'
	"$@" profctl status shop | grep 'trigger *kernel'
}
