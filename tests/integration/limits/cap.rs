//! Runs a test in a process of its own, which is ended if it takes too much memory or time.

use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::properties::runtime;

/// For the gateway, its application and its client together.
const MAX_MIB: u64 = 320;
/// Far more than any test takes on a busy machine. It is there for what would never end.
const MAX_TIME: Duration = Duration::from_secs(120);

const INSIDE: &str = "COUNTERSIGN_CAPPED";

/// Must be all that its test does, because that test is started again in the new process.
#[track_caller]
pub fn capped(test: impl Future<Output = ()>) {
    if let Err(output) = try_capped(test) {
        panic!("{output}");
    }
}

fn try_capped(test: impl Future<Output = ()>) -> Result<(), String> {
    if env::var_os(INSIDE).is_some() {
        let start = Instant::now();
        thread::spawn(move || {
            loop {
                enforce(start);
                thread::sleep(Duration::from_millis(20));
            }
        });
        runtime().block_on(test);
        enforce(start);
        println!("within the cap, at {} MiB", peak_mib());
        return Ok(());
    }
    let ended = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    match output.lines().find(|line| line.contains("within the cap")) {
        Some(line) if ended.status.success() => println!("{line}"),
        _ => return Err(format!("{}\n{output}", ended.status)),
    }
    Ok(())
}

fn enforce(start: Instant) {
    let (mib, time) = (peak_mib(), start.elapsed());
    if mib > MAX_MIB || time > MAX_TIME {
        eprintln!("over the cap of {MAX_MIB} MiB and {MAX_TIME:?}, at {mib} MiB and {time:.0?}");
        process::exit(1);
    }
}

/// The most memory that this process has had. Only Linux tells that; elsewhere, what it has now.
fn peak_mib() -> u64 {
    let kib = match fs::read_to_string("/proc/self/status") {
        Ok(status) => status.split_once("VmHWM:").unwrap().1.to_owned(),
        Err(_) => {
            let ps =
                Command::new("ps").args(["-o", "rss=", "-p", &process::id().to_string()]).output();
            String::from_utf8(ps.unwrap().stdout).unwrap()
        }
    };
    kib.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
}

#[test]
fn a_test_that_takes_too_much_memory_is_ended() {
    let greedy = async {
        let _held = std::hint::black_box(vec![1_u8; (MAX_MIB as usize + 1) << 20]);
        std::future::pending().await
    };
    assert!(try_capped(greedy).unwrap_err().contains("over the cap of 320 MiB"));
}
