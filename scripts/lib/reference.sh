# shellcheck shell=bash
# The tools that own the formats, which only tests and benchmarks use. Sourced after build.sh.

REFERENCE=${TSL_REFERENCE_ENV:-${XDG_CACHE_HOME:-$HOME/.cache}/libtensorslice/reference}
REFERENCE_PACKAGES=(
    python=3.11 tensorflow-cpu=2.19.1 keras=3 ml_dtypes numpy safetensors=0.8 scipy tensorstore
    mypy=2.3 pytest ruff=0.16
)

export TF_CPP_MIN_LOG_LEVEL=3 PYTHONDONTWRITEBYTECODE=1

install_reference() {
    local package action=create missing=()
    for package in "${REFERENCE_PACKAGES[@]}"; do
        compgen -G "$REFERENCE/conda-meta/${package%=*}-[0-9]*.json" >/dev/null ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    command -v micromamba >/dev/null ||
        die "install micromamba, or set TSL_REFERENCE_ENV to a conda environment with: ${REFERENCE_PACKAGES[*]}"
    [[ ! -d $REFERENCE/conda-meta ]] || action=install
    echo "Installing from conda-forge into $REFERENCE: ${missing[*]}" >&2
    micromamba "$action" --yes --quiet --prefix "$REFERENCE" --channel conda-forge "${missing[@]}" >&2
}
