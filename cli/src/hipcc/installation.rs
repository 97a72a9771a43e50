//! Finds the HIP headers and the runtime library from where this program lies.

use std::env;
use std::path::{Path, PathBuf};

use crate::{Result, tell};

const LIBRARY: &str = "liboffload_hip.so.1";

pub struct Installation {
    /// It has the folder `hip`.
    pub headers: PathBuf,
    pub library: PathBuf,
    /// What build systems take for the root of ROCm.
    root: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let program = env::current_exe()?;
        let folder = program.parent().unwrap_or(&program);
        let prefix = folder.parent().unwrap_or(folder);
        let installed = Self {
            headers: prefix.join("include/offload/hip"),
            library: prefix.join("lib").join(LIBRARY),
            root: prefix.join("lib/offload/hip"),
        };
        // cargo leaves the library beside the program, and the headers where they are.
        let built = Self {
            headers: Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("frontends/hip/include"),
            library: folder.join(LIBRARY),
            root: folder.into(),
        };
        let lack = format!(
            "the HIP headers are not in '{}'; `make install` puts them there",
            installed.headers.display()
        );
        Ok([installed, built].into_iter().find(|it| it.headers.is_dir()).ok_or(lack)?)
    }

    /// CMake looks for these words in the output of `-v`, to find its packages and a default target.
    pub fn announce(&self) {
        tell(format_args!(
            "Found HIP installation: {}, with -target-cpu native by default",
            self.root.display()
        ));
    }
}
