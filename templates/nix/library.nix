# How parts are made and a cell is entered. Nothing here depends on the cell.
tools:
let
  inherit (builtins) attrNames concatStringsSep filter isString match replaceStrings split storeDir;

  sh = text: "'${replaceStrings [ "'" ] [ "'\\''" ] "${text}"}'";
  lines = line: list: concatStringsSep "\n" (map line list);
  storeName =
    name:
    concatStringsSep "_" (filter isString (split "[^A-Za-z0-9+._-]" name));

  run =
    name: attributes: script:
    derivation (
      {
        name = storeName name;
        system = "@cpu@-linux";
        builder = "${tools}/bin/bash";
        args = [ "-euo" "pipefail" "-c" ''. "$scriptPath"'' ];
        passAsFile = [ "script" ];
        PATH = "${tools}/bin";
        LC_ALL = "C";
        inherit script;
      }
      // attributes
    );

  fetch =
    archive:
    import <nix/fetchurl.nix> {
      inherit (archive) url sha256;
      name = storeName archive.name;
    };

  # It starts copies of itself, so its loader must be at the usual path, which the sandbox lacks.
  installer =
    micromamba:
    run "micromamba" { } ''
      mkdir -p $out/bin $out/libexec
      tar -xjf ${fetch (builtins.head micromamba.archives)} -C $out/libexec --strip-components=1 bin/micromamba
      cat >$out/bin/micromamba <<END
      #!${tools}/bin/bash
      exec bwrap --bind ${storeDir} ${storeDir} --bind "\$NIX_BUILD_TOP" "\$NIX_BUILD_TOP" --dev /dev --proc /proc \\
        --symlink ${tools}/lib /lib64 --setenv LD_LIBRARY_PATH /lib64 $out/libexec/micromamba "\$@"
      END
      chmod +x $out/bin/micromamba
    '';

  part =
    micromamba: part:
    run "matrix-${part.name}" {
      passAsFile = [ "script" "install" ];
      install = part.script;
    } ''
      ${if part.source == "conda-forge" then "PATH=${installer micromamba}/bin:$PATH" else ""}
      mkdir archives
      ${lines (archive: "ln -s ${fetch archive} archives/${sh archive.name}") part.archives}
      bash "$installPath" "$PWD/archives" $out
    '';

  # A folder of cargo's settings, with the crates that they point it to.
  vendor =
    crates:
    run "matrix-crates" { inherit (crates) settings; } ''
      mkdir -p $out/vendor
      printf %s "$settings" >$out/config.toml
      unpack() {
        folder=$out/vendor/''${2%.crate}
        mkdir -p "$folder"
        tar -xzf "$1" -C "$folder" --strip-components=1
        printf '{"files": {}, "package": "%s"}' "$3" >"$folder/.cargo-checksum.json"
      }
      ${lines (crate: "unpack ${fetch crate} ${sh crate.name} ${sh crate.sha256}") crates.archives}
    '';

  # Defines the shell function `enter`, whose arguments are bwrap's further options and a command.
  enter = os: mounts: ''
    os=${os} root=() missing=
    for target in ${toString (map (mount: sh mount.target) mounts)}; do
      [ -e "$os$target" ] || missing+=:$target
    done
    # The OS is read-only, so a folder that needs a mount point is made anew around its entries.
    lay() {
      for entry in "$os$1"/*; do
        inside=''${entry#"$os"}
        if [ -L "$entry" ]; then
          root+=(--symlink "$(${tools}/bin/readlink "$entry")" "$inside")
        elif [[ $missing == *":$inside/"* ]]; then
          root+=(--perms 755 --dir "$inside")
          lay "$inside"
        elif [ -e "$entry" ]; then
          root+=(--ro-bind "$entry" "$inside")
        fi
      done
    }
    lay ""
    root+=(
      --dev /dev --proc /proc --ro-bind-try /etc/hosts /etc/hosts
      ${lines (
        mount: "${if mount.writable or false then "--bind" else "--ro-bind"} ${sh mount.source} ${sh mount.target}"
      ) mounts}
    )
    enter() {
      ${tools}/bin/bwrap --unshare-user --unshare-pid --cap-drop ALL --die-with-parent \
        "''${root[@]}" --remount-ro / --chdir / --clearenv "$@"
    }
  '';

  folderOf =
    name: files:
    run name { } ''
      mkdir $out
      ${lines (file: "printf %s ${sh files.${file}} >$out/${sh file}") (attrNames files)}
    '';

  # What git tracks, as in a flake. Where there is no git, all but what `matrix` and Nix write.
  sourceOf =
    root: hidden:
    let
      isHidden = path: type:
        baseNameOf path == ".matrix"
        || type == "symlink" && match "result(-.*)?" (baseNameOf path) != null
        || builtins.elem path (map toString hidden);
    in
    if builtins.pathExists (root + "/.git") then
      builtins.fetchGit { url = root; submodules = true; }
    else
      builtins.path { path = root; name = "source"; filter = path: type: !isHidden path type; };

  package =
    cell: src:
    let
      made = builtins.mapAttrs (_: part cell.micromamba) cell.parts;
      runFolder = task: folderOf "matrix-${task}" cell.tasks.${task};
      enterFor =
        task: mounts:
        enter made.os (
          [ { source = runFolder task; target = cell.paths.run; } ]
          ++ map (file: { source = "${runFolder task}/${file}"; target = "/etc/${file}"; }) [ "passwd" "group" ]
          ++ map (name: { source = made.${name}; target = cell.parts.${name}.prefix; }) (
            filter (name: name != "os") (attrNames made)
          )
          ++ mounts
        );
      writable = source: target: { inherit source target; writable = true; };
      command = jobs: ''
        --uid ${toString cell.user} --gid ${toString cell.user} ${
          toString (map (name: "--setenv ${name} ${jobs}") cell.job_variables)
        } /bin/bash ${cell.paths.script}'';
      perform = task: ''
        ${enterFor task (
          [
            (writable "src" cell.paths.source)
            (writable "home" cell.paths.home)
            (writable "tmp" cell.paths.tmp)
          ]
          ++ (if cell.crates == null then [ ] else [ { source = vendor cell.crates; target = cell.paths.cargo; } ])
        )}
        enter --new-session --setenv MATRIX_DETACHED 1 ${command "$jobs"}
      '';

      program = run "matrix-cell" {
        passAsFile = [ "script" "program" ];
        program = ''
          #!${tools}/bin/bash
          ${enterFor "shell" [ (writable "." cell.paths.source) ]}
          enter --tmpfs ${cell.paths.home} --tmpfs ${cell.paths.tmp} --setenv TERM "''${TERM:-dumb}" \
            --ro-bind-try /etc/resolv.conf /etc/resolv.conf \
            --ro-bind-try "''${NIX_SSL_CERT_FILE:-''${SSL_CERT_FILE:-${cell.paths.ca_bundle}}}" ${cell.paths.ca_bundle} \
            ${command ''"$(${tools}/bin/nproc)"''} "$@"
        '';
      } ''install -D "$programPath" $out/bin/cell'';
    in
    run cell.id { } ''
      jobs=$NIX_BUILD_CORES
      [ "$jobs" != 0 ] || jobs=$(nproc)
      mkdir home tmp
      cp -r ${src} src
      chmod -R u+w src
      # One time for all, as in the store, but late enough for a zip file.
      find src -exec touch -h -d 1980-01-02 {} +
      touch -d 1980-01-02 unchanged

      ${perform "build"}
      mkdir $out
      (
        cd src/${sh cell.project}
        shopt -s globstar dotglob extglob nullglob
        IFS=
        keep() {
          matches=($1)
          [ -e "''${matches[0]-}" ] || { echo "the build made no artifact that matches $1"; exit 1; }
          cp -dR --parents -t $out -- "''${matches[@]}"
        }
        ${
          if cell.artifacts == null then
            ''find . ! -type d -newer "$NIX_BUILD_TOP/unchanged" -exec cp -d --parents -t $out {} +''
          else
            lines (pattern: "keep ${sh pattern}") cell.artifacts
        }
      )
      ${if cell.tasks ? check then perform "check" else ""}
    ''
    // {
      parts = made;
      shell = run "${cell.id}-shell" {
        outputs = [ "out" ];
        PATH = "${program}/bin";
        shellHook = "case $- in *i*) exec cell ;; esac";
      } "${tools}/bin/ln -s ${program} $out";
    };
in
{
  inherit enter fetch package part run sh sourceOf vendor;
}
