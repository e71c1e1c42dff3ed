# Lays the toolkit out as NVIDIA's installer does.
target=targets/$cuda_target
mkdir -p $target/include $target/lib
# From CUDA 13 on, CCCL is only in include/cccl. A package may bring a second copy in its old place.
[ ! -d $target/include/cccl ] || [ -L include ] || rm -rf include/thrust include/cub include/cuda include/nv
for pair in include:include lib:lib lib64:lib; do
    from=${pair%:*}
    if [ -d "$from" ] && [ ! -L "$from" ]; then
        for entry in "$from"/*; do
            [ -e "$target/${pair#*:}/${entry##*/}" ] || [ ! -e "$entry" ] || cp -al "$entry" "$target/${pair#*:}/"
        done
    fi
    rm -rf "$from"
done
ln -s $target/include include
ln -s $target/lib lib64
rm -rf $target/bin $target/nvvm

# A stub for a library that is not installed would let a program link and then not start.
for file in lib64/*.so* lib64/stubs/*; do
    case $file in
    */libcuda.so | */libnvidia-ml.so) [ -e "$file" ] || rm -f "$file" ;;
    *) [ -e "lib64/${file##*/}" ] || rm -rf "$file" ;;
    esac
done
# The linker looks for a library's own dependencies by their run-time names. Those names are in a
# folder of their own, so that a run path to the stubs still cannot load one.
mkdir -p lib64/stubs/link-only
for stub in libcuda libnvidia-ml; do
    [ ! -e lib64/stubs/$stub.so ] || ln -s ../$stub.so lib64/stubs/link-only/$stub.so.1
done

rm -f bin/nvcc.profile
sed "s|@target|$target|g" >bin/nvcc.profile <<'END'
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(TOP)/nvvm/bin:$(_HERE_):
PATH =+ :/usr/bin:/bin
INCLUDES += "-I$(TOP)/@target/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/@target/lib/stubs" "-L$(TOP)/@target/lib"
END
if [ -d include/cccl ]; then
    echo 'SYSTEM_INCLUDES += "-isystem" "$(TOP)/'"$target"'/include/cccl" $(_SPACE_)' >>bin/nvcc.profile
fi
