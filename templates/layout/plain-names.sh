# conda-forge names each tool after its target.
for tool in bin/"$cpu"-conda*-linux-gnu-*; do
    [ -e "bin/${tool##*-linux-gnu-}" ] || ln -s "${tool#bin/}" "bin/${tool##*-linux-gnu-}"
done
