#!/bin/sh
# Runs a b4 that has "prep --check", which came with version 0.14.
#
#   b4.sh ARGUMENT...   runs it. It never downloads anything.
#   b4.sh --fetch       if the installed b4 is older, unpacks that of Debian 13 into $KVET_LAB.
#                       It needs the same Python modules, so the older one must be installed.
set -eu
unpacked=${KVET_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/kvet-lab}/b4

if [ "${1:-}" != --fetch ]; then
	[ -d "$unpacked" ] || exec b4 "$@"
	exec env PYTHONPATH="$unpacked/usr/lib/python3/dist-packages" "$unpacked/usr/bin/b4" "$@"
fi

if [ -d "$unpacked" ] || dpkg --compare-versions "$(dpkg-query -W -f '${Version}' b4)" ge 0.14; then
	exit 0
fi
mkdir -p "$(dirname "$unpacked")"
scratch=$(mktemp -d "$unpacked.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
(
	# apt gets lists and a cache of its own, so the system's stay as they are.
	cd "$scratch"
	mkdir -p lists/partial
	mirror=$(apt-get indextargets --format '$(REPO_URI)' --no-release-info | grep '/debian/$' | head -n 1)
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
	set -- -qq -o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=- -o Dir::State::lists="$PWD/lists" \
		-o Dir::State::status=/dev/null -o Dir::Cache="$PWD" -o Acquire::Languages=none
	apt-get "$@" update >&2
	apt-get "$@" download b4 >&2
	dpkg-deb -x b4_*.deb root
)
mv -T "$scratch/root" "$unpacked"
