#!/usr/bin/env bash
# Builds the files of the image into a folder: the three programs, linked statically, and the public root certificates.
#
#   deploy/programs.sh amd64|arm64 FOLDER
#
# It needs glibc 2.34 or later, which can resolve names without loading a library. For the other architecture it needs
# Rust's target and a cross compiler, such as Debian's gcc-aarch64-linux-gnu.
set -euo pipefail
case ${1:-} in
  amd64) machine=x86_64 ;;
  arm64) machine=aarch64 ;;
  *) echo "usage: programs.sh amd64|arm64 FOLDER" >&2 && exit 2 ;;
esac
mkdir -p "${2:?name a folder}"/{usr/local/bin,etc/ssl/certs}
root=$(realpath "$2")
cd "$(dirname "$0")/.."

target=$machine-unknown-linux-gnu
RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --target "$target" \
  --config "target.$target.linker='$machine-linux-gnu-gcc'" \
  -p moorline -p moorline-webhook -p moorline-controller --bin moorline --bin moorline-webhook --bin moorline-controller
install -m 755 "${CARGO_TARGET_DIR:-target}/$target"/release/moorline{,-webhook,-controller} "$root/usr/local/bin"
# For a kubeconfig that names no CA.
install -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs"
install -m 644 LICENSE deploy/NOTICE "$root"
