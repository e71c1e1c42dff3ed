//! A real two-node Slurm on loopback. Needs root.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use itertools::Itertools;
use tempfile::TempDir;

use crate::support::{Daemon, free_port, run, wait_until};

pub struct Cluster {
    pub config: String,
    _daemons: Vec<Daemon>,
    _folder: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let folder = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o755))
            .tempdir()
            .unwrap();
        let (here, [control, cpu, gpu]) =
            (folder.path().display().to_string(), [(); 3].map(|()| free_port()));
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let config = format!("{here}/slurm.conf");
        let settings = format!(
            "ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={control}
SlurmUser=root
AuthInfo=socket={here}/munge.sock
StateSaveLocation={here}/state
SlurmdSpoolDir={here}/spool-%n
SlurmctldPidFile={here}/control.pid
SlurmdPidFile={here}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
GresTypes=gpu
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
KillWait=5
NodeName=cpu NodeHostname={host} NodeAddr=127.0.0.1 Port={cpu} CPUs=2
NodeName=gpu NodeHostname={host} NodeAddr=127.0.0.1 Port={gpu} CPUs=1 Gres=gpu:1
PartitionName=cpu Nodes=cpu\nPartitionName=gpu Nodes=gpu\n"
        );
        fs::write(&config, settings).unwrap();
        fs::write(
            format!("{here}/gres.conf"),
            format!("NodeName=gpu Name=gpu File={here}/nvidia0\n"),
        )
        .unwrap();
        run(Command::new("sh")
            .current_dir(&here)
            .args(["-ec", "mknod nvidia0 c 1 3; umask 077; head -c 64 /dev/urandom >munge.key"]))
        .success();
        let start = |line: &str| {
            let words = line.split(' ').collect_vec();
            Daemon::start(
                Command::new(words[0]).args(&words[1..]).env("SLURM_CONF", &config),
                &folder.path().join(format!("{}.log", line.len())),
            )
        };
        let munge = start(&format!(
            "munged -F -f --socket={here}/munge.sock --key-file={here}/munge.key \
             --pid-file={here}/munge.pid --seed-file={here}/seed"
        ));
        wait_until("munged listens", || folder.path().join("munge.sock").exists());
        let daemons = vec![
            start("slurmd -D -N cpu"),
            start("slurmd -D -N gpu"),
            start("slurmctld -D"),
            munge,
        ];
        wait_until("both nodes are idle", || {
            run(Command::new("sinfo").args(["-hN", "-o", "%t"]).env("SLURM_CONF", &config)).stdout
                == "idle\nidle\n"
        });
        Self { config, _daemons: daemons, _folder: folder }
    }
}
