//! No cell sees stale or mixed inputs, and no stale output stays.

use std::os::unix::fs::{MetadataExt, symlink};

use crate::support::{Daemon, Project, SMALL, SMALL_ID, log_of, verdict, wait_until};

const TWO: &str = "matrix: {cuda: 12.4, gcc: 11, os: debian12, n: [1, 2]}";

#[test]
fn all_cells_of_a_run_build_the_sources_that_it_began_with() {
    for (size, code) in [(2, 0), (2 << 20, 3)] {
        let project = Project::new(&format!(
            "build: test $(head -c1 note) = 1; rm note; echo GO; until [ -e /mnt/on ]; do \
             sleep .1; done; nvcc -ptx main.cu\nmounts: ['../signals:/mnt']\n{TWO}"
        ));
        project.write("note", &"1".repeat(size)).write("../signals/off", "");
        let mut matrix = Daemon::start(&mut project.command("build -j1"), &project.path("../said"));
        let logs =
            || std::fs::read_dir(project.path(".matrix/logs")).into_iter().flatten().flatten();
        wait_until("a cell builds", || {
            logs().any(|log| std::fs::read_to_string(log.path()).unwrap().contains("GO"))
        });
        project.write("note", "2").write("../signals/on", "");
        // A large file is not held in memory, so the second cell can only decline.
        assert_eq!(matrix.0.wait().unwrap().code(), Some(code), "{}", project.read("../said"));
        assert_eq!(project.read("../said").contains("changed after this run"), code == 3);
    }
}

#[test]
fn a_folders_mode_does_not_reach_the_next_cell() {
    let build = "stat -c 'modes %a' . d | xargs; chmod 700 . d; nvcc -ptx main.cu";
    let project = Project::new(&format!("build: {build}\n{TWO}"));
    let cells = project.write("d/file", "").cells("build -j1", 0);
    assert!(cells.iter().all(|cell| !log_of(cell).contains("modes 700")));
}

#[test]
fn repointing_a_link_in_a_mount_rebuilds() {
    let build = "nvcc -ptx -include /sdk/current/s.h main.cu";
    let project = Project::new(&format!("build: {build}\nmounts: ['../sdk:/sdk']\n{SMALL}"));
    project.write("../sdk/v1/s.h", "").write("../sdk/v2/s.h", "#error broken");
    for (target, code) in [("v1", 0), ("v2", 1)] {
        std::fs::remove_file(project.path("../sdk/current")).ok();
        symlink(target, project.path("../sdk/current")).unwrap();
        project.cell("build", code);
    }
}

#[test]
fn out_holds_a_cells_whole_new_output_or_nothing_and_holes_stay_holes() {
    let project = Project::new(&format!(
        "build: nvcc -ptx main.cu; truncate -s 1G holes; touch edited\n{SMALL}"
    ));
    let delivered = |name: &str| project.path(&format!("../out/{SMALL_ID}/{name}"));
    project.write(&format!("../out/{SMALL_ID}/mine"), "").cell("build --out ../out", 0);
    let holes = delivered("holes").metadata().unwrap();
    assert_eq!((holes.len(), holes.blocks() < 1000), (1 << 30, true));
    std::fs::write(delivered("edited"), "by the user").unwrap();
    project.edit("matrix.yaml", "build:", "packages: never-locked\nbuild:");
    assert_eq!(verdict(&project.cell("build --out ../out --locked", 2)), "error provision");
    assert_eq!(
        ["main.ptx", "mine", "edited"].map(|name| delivered(name).exists()),
        [false, true, true]
    );
    project.edit("matrix.yaml", "packages: never-locked\n", "").cell("build --out ../out", 0);
    let texts =
        ["edited", "edited.~1~"].map(|name| std::fs::read_to_string(delivered(name)).unwrap());
    assert_eq!(texts, ["", "by the user"]);
}
