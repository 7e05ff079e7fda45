#!/bin/sh
# Provides Debian's kernel source as a git work tree, in $KVET_LAB (default: kvet-lab in the user's cache).
#
#   kernel.sh [VERSION]   prints the tree's path, and unpacks it on first use. It never uses the network.
#                         The default is $KVET_KERNEL, or else the newest that is fetched or installed.
#   kernel.sh --list      prints the versions that are fetched or installed, oldest first.
#   kernel.sh --fetch     downloads the newest kernel that Debian has, unless that has been done before.
#   kernel.sh --refresh   does so even then, in case Debian has a newer one by now.
#   kernel.sh --delta     prints the path of a bare repository with two stable releases of the newest kernel, as
#                         "older" and "master". It downloads the older on first use.
set -eu
lab=${KVET_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/kvet-lab}
suites="stable-backports testing unstable"

# versions_in prints the versions of the source archives in the directories, oldest first.
versions_in() {
	for dir; do
		ls "$dir" 2>/dev/null
	done | sed -n 's/^linux-source-\([0-9.]*\)\.tar\.xz$/\1/p' | sort -uV
}

newest_in() {
	versions_in "$@" | tail -n 1
}

# debian_mirror prints where apt gets Debian from. Labels are known only once apt has package lists.
debian_mirror() {
	{
		apt-get indextargets --format '$(REPO_URI)' 'Label: Debian'
		apt-get indextargets --format '$(REPO_URI)' --no-release-info | grep '/debian/$'
	} 2>/dev/null | head -n 1
}

# read_suites gives apt lists and a cache of its own in the current directory, so the system's stay as they are.
read_suites() {
	mkdir -p lists/partial || return
	mirror=$(debian_mirror)
	[ -n "$mirror" ] || { echo "apt knows no Debian mirror" >&2; return 1; }
	for suite in $suites; do
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
	done >sources.list
	cat >apt.conf <<-CONF
		Dir::Etc::sourcelist "$PWD/sources.list";
		Dir::Etc::sourceparts "-";
		Dir::State::lists "$PWD/lists";
		Dir::State::status "/dev/null";
		Dir::Cache "$PWD";
		Acquire::Languages "none";
		Acquire::Retries "1";
		#clear APT::Update::Pre-Invoke;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
	CONF
	apt-get -c apt.conf -qq update >&2 || echo "going on with the suites that could be read" >&2
}

# download gets the newest kernel, by way of the directory $1.
download() (
	cd "$1" && read_suites || return
	package=$(apt-cache -c apt.conf pkgnames linux-source- | grep -E '^linux-source-[0-9.]+$' | sort -V | tail -n 1)
	[ -n "$package" ] || return
	[ ! -e "$lab/$package.tar.xz" ] || return 0
	echo "downloading $package" >&2
	apt-get -c apt.conf -qq download "$package" >&2 &&
		dpkg-deb -x "$package"_*.deb . &&
		mv "usr/src/$package.tar.xz" "$lab"
)

fetch() {
	scratch=$(mktemp -d "$lab/apt.XXXXXX")
	trap 'rm -rf "$scratch"' EXIT
	download "$scratch" ||
		echo "cannot get Debian's newest kernel; falling back to the newest at hand: $(newest_in "$lab" /usr/src)" >&2
}

# unpack makes a work tree with one commit.
unpack() {
	version=$1
	tree=$2
	archive=/usr/src/linux-source-$version.tar.xz
	[ -e "$archive" ] || archive=$lab/linux-source-$version.tar.xz
	[ -e "$archive" ] || { echo "no source of Linux $version in /usr/src or $lab" >&2; exit 1; }
	echo "unpacking $archive into $tree" >&2
	rm -rf "$tree.new"
	mkdir "$tree.new"
	xz -dc -T0 "$archive" | tar x --strip-components=1 --no-same-owner -C "$tree.new"
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
	git -C "$tree.new" init -q -b master
	# With this threshold the files go straight into one pack.
	git -C "$tree.new" -c core.bigFileThreshold=1 -c core.compression=1 add -f -A
	git -C "$tree.new" -c gc.auto=0 -c user.name=kvet -c user.email=kvet@example.org commit -q -m "Linux $version"
	mv "$tree.new" "$tree"
}

# make_delta clones the tree of the version $1 into $2, and adds the oldest release of it that Debian has.
make_delta() (
	scratch=$(mktemp -d "$lab/apt.XXXXXX")
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch"
	read_suites
	release=$(apt-cache -c apt.conf madison "linux-source-$1" | awk 'END { print $3 }')
	echo "downloading linux-source-$1 $release" >&2
	apt-get -c apt.conf -qq download "linux-source-$1=$release" >&2
	dpkg-deb -x ./*.deb .
	mkdir tree
	xz -dc -T0 "usr/src/linux-source-$1.tar.xz" | tar x --strip-components=1 --no-same-owner -C tree
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_DIR="$scratch/delta.git"
	git clone -q --bare --shared "$lab/linux-$1" "$GIT_DIR"
	git --work-tree=tree -c core.bigFileThreshold=1 -c core.compression=1 add -f -A
	older=$(git write-tree)
	[ "$older" != "$(git rev-parse 'master^{tree}')" ] || { echo "Debian has only one release of Linux $1" >&2; exit 1; }
	git tag older "$(git -c user.name=kvet -c user.email=kvet@example.org commit-tree -m "Linux $release" "$older")"
	mv "$GIT_DIR" "$2"
)

mkdir -p "$lab"
lab=$(cd "$lab" && pwd)
exec 9>"$lab/lock"
flock 9
case ${1:-} in
--list)
	versions_in "$lab" /usr/src
	;;
--fetch)
	[ -n "$(newest_in "$lab")" ] || fetch
	;;
--refresh)
	fetch
	;;
--delta)
	version=$(newest_in "$lab" /usr/src)
	[ -d "$lab/linux-$version" ] || unpack "$version" "$lab/linux-$version"
	[ -d "$lab/real-delta.git" ] || make_delta "$version" "$lab/real-delta.git"
	echo "$lab/real-delta.git"
	;;
*)
	version=${1:-${KVET_KERNEL:-$(newest_in "$lab" /usr/src)}}
	[ -n "$version" ] || { echo "there is no kernel source; run: make deps" >&2; exit 1; }
	[ -d "$lab/linux-$version" ] || unpack "$version" "$lab/linux-$version"
	echo "$lab/linux-$version"
	;;
esac
