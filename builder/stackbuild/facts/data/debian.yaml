bases:
  - name: debian:11
    codename: bullseye
    glibc: "2.31"
    frozen: 2025-08-10
    has_security_updates: false  # the index is still served, but lists files that are gone
    packages: [apt, ca-certificates, mawk, netbase]
    source: Debian's dists/bullseye/InRelease (11.11)
  - name: debian:12
    codename: bookworm
    glibc: "2.36"
    frozen: 2026-07-12
    has_security_updates: true
    packages: [apt, ca-certificates, mawk, netbase, usr-is-merged]
    source: Debian's dists/bookworm/InRelease (12.15)
