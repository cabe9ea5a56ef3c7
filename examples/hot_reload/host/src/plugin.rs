//! Builds, loads and unloads the plugin.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use libloading::Library;
use world::{Fingerprint, Flush, QueueWork, WorkInBackground};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The plugin's functions. They must not be called after `unload`.
pub struct EntryPoints {
    pub queue_work: QueueWork,
    pub work_in_background: WorkInBackground,
    pub fail_to_load: Flush,
    #[cfg(feature = "tracing")]
    pub run_away: Flush,
}

pub struct Plugin {
    library: Library,
    path: PathBuf,
}

/// `None` on systems that do not list what a process has mapped.
fn is_mapped(path: &std::path::Path) -> Option<bool> {
    Some(fs::read_to_string("/proc/self/maps").ok()?.contains(path.to_str()?))
}

impl Plugin {
    /// Builds it with the host's compiler, profile and lock file, and with or without `tracing`.
    /// It is refused unless that gives it the host's callqueue.
    pub fn build_and_load(version: usize, tracing: bool) -> Result<Self> {
        let directory = env::current_exe()?.parent().ok_or("the host has no directory")?.to_owned();
        let status = Command::new(env!("CARGO"))
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args(["build", "--quiet", "--package=plugin", "--target-dir"])
            .arg(directory.parent().ok_or("the host is not in a target directory")?)
            .args((!cfg!(debug_assertions)).then_some("--release"))
            .args((version == 2).then_some("--features=second-version"))
            .args(tracing.then_some("--features=tracing"))
            .status()?;
        if !status.success() {
            return Err("the plugin did not build".into());
        }
        // A copy, so that the next build does not overwrite mapped code.
        let path = directory.join(format!("plugin-{version}{DLL_SUFFIX}"));
        fs::copy(directory.join(format!("{DLL_PREFIX}plugin{DLL_SUFFIX}")), &path)?;
        // SAFETY: the plugin runs no code when it is loaded.
        let library = unsafe { Library::new(&path)? };
        assert_ne!(is_mapped(&path), Some(false));
        // SAFETY: the plugin asserts that its function has this type.
        let fingerprint: Fingerprint = unsafe { *library.get("callqueue_fingerprint")? };
        let (theirs, ours) = (fingerprint(), callqueue::fingerprint());
        if theirs != ours {
            let both = format!("its fingerprint is {theirs:016x}, and the host's {ours:016x}");
            return Err(format!("the plugin links another build of callqueue: {both}").into());
        }
        Ok(Self { library, path })
    }

    pub fn entry_points(&self) -> Result<EntryPoints> {
        // SAFETY: the plugin asserts that its functions have these types.
        unsafe {
            Ok(EntryPoints {
                queue_work: *self.library.get("queue_work")?,
                work_in_background: *self.library.get("work_in_background")?,
                fail_to_load: *self.library.get("fail_to_load")?,
                #[cfg(feature = "tracing")]
                run_away: *self.library.get("run_away")?,
            })
        }
    }

    pub fn unload(self) -> Result<()> {
        self.library.close()?;
        match is_mapped(&self.path) {
            Some(true) => return Err("the plugin is still mapped".into()),
            Some(false) => println!("  the library is unmapped"),
            None => println!("  the library is closed"),
        }
        Ok(())
    }
}
