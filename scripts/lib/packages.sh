# shellcheck shell=bash
# Installs what the other scripts need, from Debian 12's packages and package-lock.json.

build_packages=(
  ca-certificates cmake curl g++ ninja-build openssl pkgconf protobuf-compiler tzdata
  libboost1.81-dev libboost-json1.81-dev libboost-url1.81-dev libcctz-dev libcli11-dev libcsv-dev
  libfmt-dev libhiredis-dev libjs-chart.js libnghttp2-dev libprotobuf-dev libsimdjson-dev libspdlog-dev
  libsqlite3-dev libssl-dev libutf8proc-dev libuv1-dev libyaml-cpp-dev prometheus-cpp-dev zlib1g-dev
)

test_packages=(
  clang-19 clang-format-19 clang-tidy-19 libclang-rt-19-dev libbenchmark-dev libgmock-dev libgtest-dev
  caddy chromium dpkg-dev file git jq nghttp2-client nginx-light prometheus redis-sentinel
  redis-server redis-tools shellcheck sqlite3 systemd
  flake8 gunicorn mypy python3-django python3-fastapi python3-httpx python3-uvicorn
)

bench_packages=(haproxy iproute2 libbenchmark-dev nghttp2-client nginx-light redis-server redis-tools time wrk)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named packages that are missing. Tests start their own servers, so the
# packages' system services are not started.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian: install your system's equivalents of $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root bash "$(dirname "${BASH_SOURCE[0]}")/install-without-services.sh" "${missing[@]}"
}

install_build_packages() {
  install_packages "${build_packages[@]}"
}

install_test_packages() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  install_node_modules
}

install_bench_packages() {
  install_packages "${build_packages[@]}" "${bench_packages[@]}"
  install_node_modules
}

install_node_modules() {
  command -v npm >/dev/null || install_packages nodejs npm
  npm ls --silent >/dev/null || npm ci --no-audit --no-fund --ignore-scripts
}

# They take most of a gigabyte, and go under build/ so that no tool that walks tests/ meets them.
install_agents() {
  install_packages iproute2
  install_node_modules
  mkdir -p build/agents
  cp tests/agents/package.json tests/agents/package-lock.json build/agents
  (cd build/agents && install_node_modules)
}
