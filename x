#!/usr/bin/env bash
# The one script. Each command installs what it lacks, then does its job.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=scripts/setup.sh
. scripts/setup.sh

build() {
    need rust
    cargo build --release --locked --bin longhaul
}

# The program with its manual and completions, for machines that have no Rust.
archive() {
    local program=$target/release/longhaul name shell
    name=$("$program" --version | tr ' ' -)-$(rustc --print host-tuple)
    local folder=$target/dist/$name
    rm -rf "$folder"
    mkdir -p "$folder/completions"
    cp -r "$program" README.md CHANGELOG.md LICENSE docs deploy "$folder"
    for shell in bash zsh fish; do
        "$program" completions $shell >"$folder/completions/longhaul.$shell"
    done
    tar -C "$target/dist" --owner=0 --group=0 -czf "$folder.tar.gz" "$name"
    (cd "$target/dist" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
    echo "$folder.tar.gz"
}

# What is particular to a cluster, the sandbox's suite, and a trial of each other kind.
test_cluster() {
    local test="cargo test --workspace --locked --offline"
    need cluster
    $test --test cluster --test sandbox --test trials --no-run
    as_root env PATH="$PATH" scripts/cluster.sh bash -ec "
        $test --test cluster -- --test-threads 1
        $test --test sandbox
        $test --test trials -- a_row_runs_through a_gamed_gate mini_swe_agent_resolves"
}

command=${1:-help}
shift || true
case $command in
run)
    build
    # The site serves without an engine, and says why runs are waiting.
    if need_docker; then need_base_image & fi
    exec "$target/release/longhaul" serve --starter "$@"
    ;;
test)
    need rust docker base_image browser fuzzer pip
    if [ "${1:-}" = cluster ]; then
        test_cluster
    else
        # Many tests spend their time waiting for a limit to pass.
        RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(nproc) + 2))} \
            cargo test --workspace --locked --no-fail-fast "$@"
    fi
    ;;
lint)
    need rust linters
    cargo fmt --check
    cargo clippy --workspace --all-targets --locked -- -D warnings
    cargo clippy --workspace --test cluster --locked -- -D warnings
    cargo clippy -p app --features hydrate --target "$wasm" --locked -- -D warnings
    shellcheck -x x .ci/run scripts/*.sh crates/suites/src/install.sh
    ruff check --no-cache .
    ruff format --no-cache --check .
    git ls-files '*.py' | xargs mypy --strict --cache-dir "$cache/mypy"
    ;;
build)
    build
    need docker base_image
    ;;
release)
    build
    archive
    ;;
bench)
    build
    need docker base_image browser peers
    LONGHAUL_BINARY=$(realpath "$target/release/longhaul") cargo bench --locked --bench bench -- "$@"
    ;;
*)
    echo "usage: ./x run [SERVE OPTIONS] | test [FILTER | cluster] | lint | build | release | bench [NAME]..."
    [ "$command" = help ]
    ;;
esac
