# nvcc finds its files from the name that it was called by, so a link would not do.
export PATH
exec /usr/local/cuda/bin/nvcc "$@"
