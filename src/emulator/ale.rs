//! The console that `ale-sys` provides: ALE 0.6, on Stella.

use std::ffi::{CStr, CString};
use std::sync::{PoisonError, RwLock};

use anyhow::{Context, Result};

use super::{Action, Console, RAM_BYTES, Rom, SCREEN_WIDTH};

/// Loading rewrites tables that all running consoles read.
static SHARED_TABLES: RwLock<()> = RwLock::new(());

// All that affects play is set, since ALE first reads any `ale.cfg` in the current folder.
const NUMBERS: [(&CStr, i32); 5] = [
    // With this seed the power-on state is ale-py's.
    (c"random_seed", 4_753_849),
    (c"frame_skip", 1),
    (c"max_num_frames_per_episode", 0),
    (c"paddle_min", -1),
    (c"paddle_max", -1),
];
const SWITCHED_OFF: [&CStr; 3] = [c"color_averaging", c"display_screen", c"sound"];
const TEXTS: [(&CStr, &CStr); 3] =
    [(c"cpu", c"low"), (c"record_screen_dir", c""), (c"record_sound_filename", c"")];
const LOG_ERRORS_ONLY: i32 = 2;

pub struct Ale {
    /// Live, with a game loaded, and owned by this value alone: every call below relies on that.
    handle: *mut ale_sys::ALEInterface,
    actions: Vec<Action>,
    height: usize,
}

// SAFETY: an instance is tied to no thread, and `SHARED_TABLES` guards what instances share.
unsafe impl Send for Ale {}

impl Ale {
    pub fn load(rom: &Rom) -> Result<Self> {
        // ALE loads only from a file, and knows the game by that file's name.
        const NO_SCRATCH: &str =
            "cannot write a temporary file (set TMPDIR to a folder that you can write)";
        let folder = tempfile::tempdir().context(NO_SCRATCH)?;
        let file = folder.path().join(rom.game().file_name());
        std::fs::write(&file, rom.bytes()).context(NO_SCRATCH)?;
        let file = CString::new(file.as_os_str().as_encoded_bytes())?;

        let _alone = SHARED_TABLES.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the strings outlive the calls and `codes` has the size that ALE asks for. A `Rom`
        // is the standard dump of a supported game, so loading neither hangs nor exits.
        unsafe {
            ale_sys::setLoggerMode(LOG_ERRORS_ONLY);
            let handle = ale_sys::ALE_new();
            ale_sys::setFloat(handle, c"repeat_action_probability".as_ptr(), 0.0);
            for (key, value) in NUMBERS {
                ale_sys::setInt(handle, key.as_ptr(), value);
            }
            for key in SWITCHED_OFF {
                ale_sys::setBool(handle, key.as_ptr(), false);
            }
            for (key, value) in TEXTS {
                ale_sys::setString(handle, key.as_ptr(), value.as_ptr());
            }
            ale_sys::loadROM(handle, file.as_ptr());
            let mut codes = vec![0; ale_sys::getMinimalActionSize(handle) as usize];
            ale_sys::getMinimalActionSet(handle, codes.as_mut_ptr());
            let actions = codes.into_iter().map(|code| Action(code as u8)).collect();
            Ok(Self { handle, actions, height: ale_sys::getScreenHeight(handle) as usize })
        }
    }
}

impl Console for Ale {
    fn actions(&self) -> &[Action] {
        &self.actions
    }

    fn screen_height(&self) -> usize {
        self.height
    }

    fn reset(&mut self) {
        let _no_loading = SHARED_TABLES.read();
        // SAFETY: see `handle`.
        unsafe { ale_sys::reset_game(self.handle) }
    }

    // Stella finds collisions by drawing, so it draws every frame.
    fn step(&mut self, action: Action, _draw: bool) -> i32 {
        let _no_loading = SHARED_TABLES.read();
        // SAFETY: see `handle`.
        unsafe { ale_sys::act(self.handle, action.0.into()) }
    }

    fn read_screen(&self, grey: &mut [u8]) {
        assert_eq!(grey.len(), self.height * SCREEN_WIDTH);
        let _no_loading = SHARED_TABLES.read();
        // SAFETY: see `handle`; the size is checked above.
        unsafe { ale_sys::getScreenGrayscale(self.handle, grey.as_mut_ptr()) }
    }

    fn ram(&self) -> [u8; RAM_BYTES] {
        let mut ram = [0; RAM_BYTES];
        // SAFETY: see `handle`; ALE writes 128 bytes.
        unsafe { ale_sys::getRAM(self.handle, ram.as_mut_ptr()) };
        ram
    }

    fn lives(&self) -> i32 {
        // SAFETY: see `handle`.
        unsafe { ale_sys::lives(self.handle) }
    }

    fn game_over(&self) -> bool {
        // SAFETY: see `handle`.
        unsafe { ale_sys::game_over(self.handle) }
    }
}

impl Drop for Ale {
    fn drop(&mut self) {
        // SAFETY: see `handle`, which is not used again.
        unsafe { ale_sys::ALE_del(self.handle) }
    }
}
