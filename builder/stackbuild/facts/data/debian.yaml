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
  - name: debian:13
    codename: trixie
    glibc: "2.41"
    frozen: 2026-11-22  # not final: new locks take the latest point release
    has_security_updates: true
    # Unlike in earlier releases, apt does not bring passwd, which has useradd.
    packages: [apt, ca-certificates, mawk, netbase, passwd]
    source: Debian's dists/trixie/InRelease (13.8)
