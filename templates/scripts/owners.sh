#!/bin/sh
# Prints a script that restores what COPY --from loses before Docker 19.03: owners, and with them
# setuid and setgid bits. It is a program for bash, whose %q quotes any path.
# shellcheck disable=SC2016
find / -xdev \( -path /.stackbuild -o -path /dev -o -path /proc -o -path /sys \) -prune \
    -o ! -type l \( ! -uid 0 -o ! -gid 0 -o -perm /6000 \) -printf '%U:%G\0%m\0%p\0' |
    xargs -0 -r -n 3 bash -c 'printf "chown %s %q && chmod %s %q\n" "$1" "$3" "$2" "$3"' bash
