# Makes the `tools` of a cell without nixpkgs, from a conda-forge environment.
#
# Its programs name a loader that Nix's sandbox does not have, so each gets a wrapper that starts it
# with the environment's own glibc.
environment:
let
  glibc = "@cpu@-conda-linux-gnu/sysroot/lib64";
  isNeeded =
    path: _:
    let
      below = builtins.substring (builtins.stringLength (toString environment) + 1) (-1) path;
    in
    builtins.match "bin(/.*)?|lib|@cpu@-conda-linux-gnu(/sysroot)?|${glibc}|(lib|${glibc})/[^/]*[.]so[^/]*" below != null;
  conda = builtins.path { path = environment; name = "conda"; filter = isNeeded; };
  loader = "${conda}/${glibc}/@loader@";
  libraries = "${conda}/${glibc}:${conda}/lib";
in
derivation {
  # Short, as older kernels read only 127 bytes of a #! line.
  name = "tools";
  system = "@cpu@-linux";
  builder = loader;
  args = [
    "--library-path"
    libraries
    "${conda}/bin/bash"
    "-euc"
    ''
      start() { ${loader} --library-path ${libraries} ${conda}/bin/"$@"; }
      start mkdir -p $out/bin $out/lib $out/libexec
      start cp -d ${conda}/lib/* ${conda}/${glibc}/* $out/lib
      start cp -d ${conda}/bin/* $out/libexec
      start ln -s @loader@ $out/lib/ld.so
      for program in $out/libexec/*; do
        printf '#!%s %s\nexec %s --library-path %s %s "$@"\n' \
          $out/lib/ld.so $out/libexec/bash $out/lib/ld.so $out/lib "$program" >"$out/bin/''${program##*/}"
      done
      start chmod +x $out/bin/*
    ''
  ];
}
