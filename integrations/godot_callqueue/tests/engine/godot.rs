//! Builds the extensions, runs Godot on a project of its own, and judges the log.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Only a hang takes this long.
const TIMEOUT: Duration = Duration::from_secs(600);

static GODOT: LazyLock<String> = LazyLock::new(|| {
    let mut find = Command::new(format!("{CRATE}/scripts/find-godot"));
    let found = find.stderr(Stdio::inherit()).output().unwrap();
    assert!(found.status.success(), "there is no Godot to test in");
    String::from_utf8(found.stdout).unwrap().trim_end().into()
});

/// The folder of the extensions. Only their debug builds are really unloaded on Linux.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--workspace", "--lib", "--examples", "--target-dir"]);
    assert!(build.arg(target).current_dir(CRATE).status().unwrap().success());
    target.join("debug")
});

/// The file of a library, given as `name` or `examples/name`.
pub fn library(name: &str) -> PathBuf {
    let path = BUILT.join(name);
    path.with_file_name(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", path.file_name().unwrap().display()))
}

/// A copy of a Godot project, so that no run writes into the checkout or meets another.
pub struct Project {
    pub folder: PathBuf,
    extensions: String,
    frames_per_second: u32,
}

impl Project {
    pub fn copy(source: &str, name: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("godot").join(name);
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(folder.join(".godot")).unwrap();
        for file in fs::read_dir(Path::new(CRATE).join(source)).unwrap().map(Result::unwrap) {
            if file.file_type().unwrap().is_file() {
                fs::copy(file.path(), folder.join(file.file_name())).unwrap();
            }
        }
        Self { folder, extensions: String::new(), frames_per_second: 60 }
    }

    pub fn at(self, frames_per_second: u32) -> Self {
        Self { frames_per_second, ..self }
    }

    /// Adds `name.gdextension`.
    pub fn with_extension(self, name: &str, library: &Path) -> Self {
        let library = library.to_str().unwrap();
        let text = format!(
            "[configuration]\nentry_symbol = \"gdext_rust_init\"\ncompatibility_minimum = 4.5\n\
             reloadable = true\n[libraries]\ndebug = {library:?}\n"
        );
        fs::write(self.folder.join(format!("{name}.gdextension")), text).unwrap();
        self.listing(name)
    }

    /// Points the project's own `name.gdextension` at the debug build, wherever the target folder is.
    pub fn with_own_extension(self, name: &str) -> Self {
        let path = self.folder.join(format!("{name}.gdextension"));
        let mut text = fs::read_to_string(&path).unwrap();
        for profile in ["debug", "release"] {
            text = text.replace(&format!("res://../../target/{profile}"), BUILT.to_str().unwrap());
        }
        fs::write(path, text).unwrap();
        self.listing(name)
    }

    /// The editor would do this when it first opens the project.
    fn listing(mut self, name: &str) -> Self {
        self.extensions += &format!("res://{name}.gdextension\n");
        fs::write(self.folder.join(".godot/extension_list.cfg"), &self.extensions).unwrap();
        self
    }

    /// Gives the log. Panics unless Godot exits with 0, and logs just the faults that were announced.
    pub fn run(&self, arguments: &[&str]) -> String {
        let log_path = self.folder.join(".godot/log.txt");
        let log = File::create(&log_path).unwrap();
        let mut command = Command::new(&*GODOT);
        command
            .args(["--headless", "--fixed-fps", &self.frames_per_second.to_string(), "--path"])
            .arg(&self.folder)
            .args(arguments);
        for settings in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"] {
            command.env(settings, self.folder.join(".godot"));
        }
        // One class of the tests has a `connect` of its own, on purpose.
        command.env("GDRUST_SUPPRESSED_WARNINGS", "shadowed_method");
        command.env("RUST_BACKTRACE", "0").stdin(Stdio::null());
        let mut godot = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();

        let start = Instant::now();
        while godot.try_wait().unwrap().is_none() && start.elapsed() < TIMEOUT {
            std::thread::sleep(Duration::from_millis(20));
        }
        _ = godot.kill();
        let status = godot.wait().unwrap();
        let log = String::from_utf8_lossy(&fs::read(log_path).unwrap()).into_owned();
        assert!(status.success(), "{arguments:?}: {status} after {:?}\n{log}", start.elapsed());
        if let Err(fault) = judge(&log) {
            panic!("{arguments:?}: {fault}\n{log}");
        }
        log
    }
}

/// Each error, warning or leak needs a line "expected: A ... B" of its own, whose parts it holds.
fn judge(log: &str) -> Result<(), String> {
    let mut expected: Vec<_> = log.lines().filter_map(|l| l.strip_prefix("expected: ")).collect();
    let is_fault = |line: &&str| {
        let marks = ["ERROR", "WARNING", "Leaked", "leaked", "Orphan"];
        !line.starts_with("expected: ") && marks.iter().any(|mark| line.contains(mark))
    };
    for fault in log.lines().filter(is_fault) {
        let fits = |parts: &&str| parts.split(" ... ").all(|part| fault.contains(part));
        expected.remove(expected.iter().position(fits).ok_or(format!("unexpected: {fault}"))?);
    }
    expected.first().map_or(Ok(()), |missing| Err(format!("not logged: {missing}")))
}

#[test]
fn a_log_must_hold_just_the_faults_that_it_announces() {
    assert_eq!(judge("expected: a ... c\nERROR: a b c\n"), Ok(()));
    assert!(judge("expected: a\nERROR: a\nERROR: a\n").is_err());
    assert!(judge("expected: a\n").is_err());
    assert!(judge("SCRIPT ERROR: a\n").is_err());
    assert!(judge("WARNING: ObjectDB instances leaked at exit\n").is_err());
}
