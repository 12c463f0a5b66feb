//! The bed's child processes: their logs, their ports, and the guarantee that none outlives this program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, mpsc};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::wait;

/// Everything in the bed is on loopback, where a proxy would only be in the way.
pub const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

struct Process {
    program: PathBuf,
    arguments: Vec<String>,
    /// Absent once it was stopped on purpose.
    child: Option<Child>,
}

/// Named processes that run in one folder and log to `NAME.log` there.
pub struct Processes {
    folder: PathBuf,
    table: Mutex<BTreeMap<String, Process>>,
}

impl Processes {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), table: Mutex::default() }
    }

    /// Starts a program, in place of any that had this name.
    pub fn start(&self, name: &str, program: &Path, arguments: Vec<String>) -> Result<()> {
        self.kill(name);
        self.table.lock().insert(name.into(), Process { program: program.into(), arguments, child: None });
        self.resume(name)
    }

    /// Starts a stopped process again with the same arguments. One that runs is left alone.
    pub fn resume(&self, name: &str) -> Result<()> {
        let mut table = self.table.lock();
        let process = table.get_mut(name).with_context(|| format!("{name} was never started"))?;
        if process.child.is_some() {
            return Ok(());
        }
        let log = OpenOptions::new().create(true).append(true).open(self.log_path(name))?;
        let mut command = tethered(&process.program);
        for variable in PROXY_VARIABLES {
            command.env_remove(variable);
        }
        command.args(&process.arguments).current_dir(&self.folder).process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        process.child = Some(spawn_lasting(command).with_context(|| format!("cannot start {name}"))?);
        Ok(())
    }

    /// Ends a process at once, as a crash would.
    pub fn kill(&self, name: &str) {
        let child = self.table.lock().get_mut(name).and_then(|process| process.child.take());
        child.into_iter().for_each(reap);
    }

    pub fn kill_all(&self) {
        self.table.lock().values_mut().filter_map(|process| process.child.take()).for_each(reap);
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self, name: &str) -> Result<ExitStatus> {
        self.signal(name, Signal::TERM)?;
        let exited = || async { self.exit_status(name).context("it still runs") };
        let status = wait::until(&format!("{name} to stop"), exited).await;
        self.kill(name);
        status
    }

    pub fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        self.check(name)?;
        let id = self.id(name).and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(kill_process(id.with_context(|| format!("{name} is not running"))?, signal)?)
    }

    /// The process id, unless it was stopped.
    pub fn id(&self, name: &str) -> Option<u32> {
        self.table.lock().get(name)?.child.as_ref().map(Child::id)
    }

    fn exit_status(&self, name: &str) -> Option<ExitStatus> {
        self.table.lock().get_mut(name)?.child.as_mut()?.try_wait().ok()?
    }

    /// Fails, with the end of its log, if the process has exited without being told to.
    pub fn check(&self, name: &str) -> Result<()> {
        let Some(status) = self.exit_status(name) else { return Ok(()) };
        let log = self.log(name);
        let lines: Vec<_> = log.lines().collect();
        bail!("{name} exited ({status}):\n{}", lines[lines.len().saturating_sub(8)..].join("\n"))
    }

    /// Waits until `ready` succeeds, and gives up as soon as the process exits.
    pub async fn wait_ready<F: Future<Output = Result<()>>>(&self, name: &str, ready: impl Fn() -> F) -> Result<()> {
        let ready_or_dead = || async {
            match self.check(name) {
                Ok(()) => ready().await.map(Ok),
                dead => Ok(dead),
            }
        };
        wait::within(wait::LONG_PATIENCE, &format!("{name} to be ready"), ready_or_dead).await?
    }

    /// The name of every process that was ever started.
    pub fn names(&self) -> Vec<String> {
        self.table.lock().keys().cloned().collect()
    }

    pub fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path(name)).unwrap_or_default()).into_owned()
    }

    fn log_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.kill_all();
    }
}

fn reap(mut child: Child) {
    // Both fail only if the child is already gone.
    let _ = child.kill();
    let _ = child.wait();
}

/// Spawns from a thread that never ends. The kernel takes the thread for the parent whose death kills a tethered
/// child, and the runtime retires a worker some seconds after it has blocked.
fn spawn_lasting(command: Command) -> Result<Child> {
    type Order = (Command, mpsc::Sender<std::io::Result<Child>>);
    static SPAWNER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        std::thread::spawn(|| orders.into_iter().for_each(|(mut command, reply)| _ = reply.send(command.spawn())));
        sender
    });
    let (reply, child) = mpsc::channel();
    SPAWNER.send((command, reply)).ok().context("the spawning thread has ended")?;
    Ok(child.recv()??)
}

/// Starts `program` by way of [`become_tethered`], so that it ends even if this program gets SIGKILL.
fn tethered(program: &Path) -> Command {
    if !cfg!(target_os = "linux") {
        return Command::new(program);
    }
    let mut command = Command::new("/proc/self/exe");
    command.args(["tethered", "--"]).arg(program);
    command
}

/// Asks the kernel to kill this process when its parent dies, and then turns into `command`. Returns only on failure.
pub fn become_tethered(command: &[OsString]) -> anyhow::Error {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::set_parent_process_death_signal(Some(Signal::KILL)) {
        return error.into();
    }
    let Some((program, arguments)) = command.split_first() else { return anyhow::anyhow!("no program was named") };
    let mut command = Command::new(program);
    // These spend much of a small machine on garbage collection, and memory is the cheaper of the two. The limits keep
    // the largest benchmark within 24 GiB. Karmada's own programs keep Go's defaults, since they are the peer.
    let limits = [("kube-apiserver", "14GiB"), ("etcd", "2GiB")];
    if let Some((_, limit)) = limits.into_iter().find(|(name, _)| Path::new(program).ends_with(name)) {
        command.env("GOGC", "300").env("GOMEMLIMIT", limit);
    }
    let error = command.args(arguments).exec();
    anyhow::Error::new(error).context(format!("cannot run {}", program.display()))
}

/// A port that is free now. It lies below the ephemeral range, so that no outgoing connection takes it while its
/// server restarts, and beds that run side by side start far apart.
pub fn free_port() -> Result<u16> {
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 20_000;
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let start = std::process::id() % 199 * 100;
    let candidates = (0..COUNT).map(|_| (FIRST + (start + TAKEN.fetch_add(1, Ordering::Relaxed)) % COUNT) as u16);
    candidates.into_iter().find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).context("no port is free")
}

/// Splits flags at white space. Paths among them must be relative to the bed's folder, whose own path may hold spaces.
pub fn flags(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_does_not_belong_to_the_thread_that_asked_for_it() {
    use rustix::process::{WaitOptions, waitpid};
    /// Linux's `__WNOTHREAD`: wait only for a child of the calling thread.
    const OWN_THREAD: WaitOptions = WaitOptions::from_bits_retain(0x2000_0000);
    let is_own = |child: Child| {
        let waited = waitpid(Some(Pid::from_child(&child)), WaitOptions::NOHANG | OWN_THREAD);
        reap(child);
        waited.is_ok()
    };
    let cat = || {
        let mut command = Command::new("cat");
        command.stdin(Stdio::piped());
        command
    };
    assert!(is_own(cat().spawn().unwrap()));
    assert!(!is_own(spawn_lasting(cat()).unwrap()));
}
