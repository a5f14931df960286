//! The folders that ROMs are read from.

use std::cell::OnceCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, ensure};

use super::{Rom, built_in, data_folder, holds_other_dump, in_folder};
use crate::Game;

/// ale-py reads its ROMs from the folder that this variable names.
const ALE_VARIABLE: &str = "ALE_ROMS_DIR";

/// Under Python, this is ale-py's folder of ROMs, which some of its builds leave empty.
static PACKAGED: OnceLock<PathBuf> = OnceLock::new();

/// The folders to search, in order. The last is the one to install in.
pub struct Folders(Vec<Folder>);

struct Folder {
    path: PathBuf,
    kind: Kind,
    /// Every standard ROM under `path`. They are read only once a game is not found under its usual
    /// name.
    contents: OnceCell<Vec<Rom>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The user named the folder, by a flag or a variable.
    Named,
    /// The folder is a package's and not the user's, so another dump in it is passed over.
    Package,
    Data,
}

/// What a search for a game's ROM finds.
pub enum Presence {
    Installed(Vec<u8>),
    BuiltIn(&'static [u8]),
    /// A file in `folder` has the game's name but other bytes, which the command `install` mends.
    OtherDump {
        folder: PathBuf,
        install: String,
    },
    Missing,
}

/// Adds a package's folder to those that are searched by default.
pub fn read_from_package(folder: PathBuf) {
    PACKAGED.get_or_init(|| folder);
}

impl Folders {
    /// Gives `rom_dir`, which must exist; or else ALE's variable's, a package's and the data folder.
    pub fn new(rom_dir: Option<&Path>) -> Result<Self> {
        let folder = |kind| move |path| Folder { path, kind, contents: OnceCell::new() };
        if let Some(path) = rom_dir {
            ensure!(
                path.is_dir(),
                "--rom-dir {} is not a folder; name one that holds ROMs",
                path.display()
            );
            return Ok(Self(vec![folder(Kind::Named)(path.into())]));
        }
        let of_variable = std::env::var_os(ALE_VARIABLE).filter(|path| !path.is_empty());
        let mut folders = Vec::from_iter(of_variable.map(PathBuf::from).map(folder(Kind::Named)));
        folders.extend(PACKAGED.get().cloned().map(folder(Kind::Package)));
        match data_folder() {
            Ok(path) => folders.push(folder(Kind::Data)(path)),
            Err(error) if folders.is_empty() => return Err(error),
            Err(_) => {}
        }
        Ok(Self(folders))
    }

    pub fn search(&self, game: &Game) -> Presence {
        for folder in &self.0 {
            let file = folder.path.join(game.file_name());
            if let Some(Rom { bytes, .. }) = in_folder(&file).find(|rom| rom.game == game) {
                return Presence::Installed(bytes);
            }
            if folder.kind != Kind::Package && holds_other_dump(&folder.path, game) {
                return Presence::OtherDump {
                    folder: folder.path.clone(),
                    install: folder.install_command(),
                };
            }
        }
        if let Some(bytes) = built_in(game) {
            return Presence::BuiltIn(bytes);
        }
        let mut under_any_name = self.0.iter().flat_map(Folder::contents);
        let found = under_any_name.find(|rom| rom.game == game);
        found.map_or(Presence::Missing, |rom| Presence::Installed(rom.bytes.clone()))
    }

    /// The command that puts every ROM where these folders find it.
    pub fn install_command(&self) -> String {
        self.0.last().expect("at least one folder").install_command()
    }
}

impl Folder {
    fn contents(&self) -> &[Rom] {
        self.contents.get_or_init(|| in_folder(&self.path).collect())
    }

    fn install_command(&self) -> String {
        let word = self.path.to_string_lossy();
        let quoted = shlex::try_quote(&word).unwrap_or_else(|_| word.escape_default().collect());
        match self.kind {
            Kind::Data => "paac roms install".into(),
            Kind::Named | Kind::Package => format!("paac roms install --rom-dir {quoted}"),
        }
    }
}

impl fmt::Display for Folders {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let paths = Vec::from_iter(self.0.iter().map(|folder| folder.path.to_string_lossy()));
        formatter.write_str(&paths.join(" or "))
    }
}
