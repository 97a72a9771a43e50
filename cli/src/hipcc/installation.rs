//! Finds the HIP headers and the runtime library from where this program lies.

use std::env;
use std::path::{Path, PathBuf};

use crate::Result;

pub struct Installation {
    /// It has the folder `hip`.
    pub headers: PathBuf,
    pub library: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let program = env::current_exe()?;
        let folder = program.parent().unwrap_or(&program);
        let prefix = folder.parent().unwrap_or(folder);
        let installed = Self {
            headers: prefix.join("include/offload/hip"),
            library: prefix.join("lib/liboffload_hip.so.1"),
        };
        // cargo leaves the library beside the program, and the headers where they are.
        let built = Self {
            headers: Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("frontends/hip/include"),
            library: folder.join("liboffload_hip.so"),
        };
        let lack = format!(
            "the HIP headers are not in '{}'; `make install` puts them there",
            installed.headers.display()
        );
        Ok([installed, built].into_iter().find(|it| it.headers.is_dir()).ok_or(lack)?)
    }
}
