# Sourced at build and at start. numba's cache serves only the CPU that it was compiled for, so name one that
# nearly every server can run. On an older CPU the kernels are compiled at start instead.
if [ "$(uname -m)" != x86_64 ]; then
    export NUMBA_CPU_NAME=generic
elif grep -qw avx2 /proc/cpuinfo && grep -qw fma /proc/cpuinfo && grep -qw bmi2 /proc/cpuinfo; then
    export NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=
fi
