# Makes the root ready to hold the other parts. What is here is the same for every cell: a link to a
# part that a cell lacks just leads nowhere.

# An image's own compilers and Pythons must not leak in.
rm -rf usr/local/cuda usr/local/cuda-* usr/lib/gcc usr/libexec/gcc usr/include/c++
for bin in usr/bin usr/local/bin; do
    (
        cd $bin 2>/dev/null || exit 0
        rm -f gcc gcc-* g++ g++-* cc c++ cpp cpp-* "$cpu"-*linux* as ld ld.* nvcc python python[0-9]* pip pip[0-9]*
    )
done
mkdir -p usr/local/cuda cell/src cell/home dev proc sys tmp var/tmp root etc/ld.so.conf.d etc/ssl/certs
for part in cudnn gcc nvcc-gcc nvcc-host binutils python rust packages pip own run sanitizer; do
    mkdir -p opt/matrix/$part
done
chmod 1777 tmp var/tmp
rm -f .matrix-ca.crt
# Mount points.
for file in etc/hosts etc/resolv.conf etc/localtime etc/ssl/certs/ca-certificates.crt; do
    [ ! -L $file ] || rm $file
    [ -e $file ] || : >$file
done

# /usr/bin is where a program is looked for when there is no PATH.
for tool in addr2line ar as c++filt ld ld.bfd nm objcopy objdump ranlib readelf size strings strip; do
    ln -sf /opt/matrix/binutils/bin/$tool usr/bin/$tool
done
for tool in gcc-ar gcc-nm gcc-ranlib gcov; do
    ln -sf /opt/matrix/gcc/bin/$tool usr/bin/$tool
done
for tool in python python3; do
    ln -s /opt/matrix/python/bin/$tool usr/bin/$tool
done

# The wrappers come with each cell, so that changing one changes no OS.
compiler() {
    printf '#!/bin/sh\n%s\n. /opt/matrix/run/%s.sh\n' "$3" "$2" >"$1"
    chmod 755 "$1"
}
compiler usr/bin/nvcc nvcc ''
for pair in gcc:gcc cc:gcc g++:g++ c++:g++ cpp:cpp; do
    compiler "usr/bin/${pair%:*}" gcc "tool=${pair#*:} caller="
done
for tool in gcc g++; do
    compiler opt/matrix/nvcc-host/$tool gcc "tool=$tool caller='(nvcc)'"
done

# The loader's cache is made when a cell starts, as only then are its parts there. The stubs are
# not listed, so they are never loaded.
rm -f etc/ld.so.cache etc/ld.so.conf etc/ld.so.conf.d/*cuda*
ln -s /tmp/.ld.so.cache etc/ld.so.cache
cat >etc/ld.so.conf <<'END'
/.singularity.d/libs
/usr/local/cuda/lib64
/opt/matrix/cudnn/lib
/opt/matrix/cudnn/lib64
/opt/matrix/gcc/lib64
include /opt/matrix/run/*.conf
include /etc/ld.so.conf.d/*.conf
/usr/lib64
/usr/lib/wsl/lib
/opt/matrix/python/embed
/opt/matrix/packages/lib
END
