# Debian spreads the toolkit over /usr, and adds gcc and g++ wrappers that would pick another GCC.
toolkit=usr/lib/nvidia-cuda-toolkit
mkdir -p nvvm/bin
rm usr/bin/nvcc
mv usr/bin usr/include .
mv $toolkit/bin/nvcc $toolkit/bin/crt bin/
mv $toolkit/bin/cicc nvvm/bin/
mv $toolkit/libdevice nvvm/
mv "usr/lib/$multiarch" lib
[ ! -d usr/share/doc ] || mv usr/share/doc doc
rm -rf usr etc
