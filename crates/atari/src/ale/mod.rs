//! ALE 0.6, on Stella, through `ale-sys`. [`AleConsole`] is its [`Console`].

mod state;

use std::ffi::{CStr, CString};
use std::sync::{PoisonError, RwLock};

use anyhow::{Context, Result, ensure};
// `ale-sys` builds C++ but does not link its standard library.
use link_cplusplus as _;

use crate::{Action, Console, RAM_BYTES, Rom, SCREEN_WIDTH};

/// Guards ALE's global tables, which loading a game rewrites and all running consoles read.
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

pub struct AleConsole {
    /// This instance is live, has a game loaded, and is owned by this value alone. Every call below
    /// relies on that.
    handle: *mut ale_sys::ALEInterface,
    actions: Vec<Action>,
    height: usize,
    /// ALE's own state leaves out the screen and parts of the TIA, but a reset clears those. So an
    /// episode is saved as the state before its reset and each frame's action, and is replayed.
    before_reset: Vec<u8>,
    played: Vec<u8>,
}

// SAFETY: an instance is tied to no thread, and `SHARED_TABLES` guards what instances share.
unsafe impl Send for AleConsole {}

impl AleConsole {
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
        // is a standard dump, and `Emulator` checks that ALE has its game, so loading neither
        // hangs nor exits.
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
            let height = ale_sys::getScreenHeight(handle) as usize;
            Ok(Self { handle, actions, height, before_reset: Vec::new(), played: Vec::new() })
        }
    }

    fn system_state(&self) -> Vec<u8> {
        // SAFETY: see `handle`; `bytes` has the size that ALE asks for, and `state` is freed once.
        unsafe {
            let state = ale_sys::cloneSystemState(self.handle);
            let length = ale_sys::encodeStateLen(state);
            let mut bytes = vec![0u8; length as usize];
            ale_sys::encodeState(state, bytes.as_mut_ptr().cast(), length);
            ale_sys::deleteState(state);
            bytes
        }
    }

    fn set_system_state(&mut self, bytes: &[u8]) -> Result<()> {
        let _no_loading = SHARED_TABLES.read();
        ensure!(state::has_form_of(bytes, &self.system_state()), "it is no state of this game");
        // SAFETY: see `handle`; the form is checked above, and `state` is freed once.
        unsafe {
            let state = ale_sys::decodeState(bytes.as_ptr().cast(), bytes.len() as i32);
            ale_sys::restoreSystemState(self.handle, state);
            ale_sys::deleteState(state);
        }
        Ok(())
    }
}

impl Console for AleConsole {
    fn actions(&self) -> &[Action] {
        &self.actions
    }

    fn full_actions(&self) -> Vec<Action> {
        // SAFETY: see `handle`; `codes` has the size that ALE asks for.
        unsafe {
            let mut codes = vec![0; ale_sys::getLegalActionSize(self.handle) as usize];
            ale_sys::getLegalActionSet(self.handle, codes.as_mut_ptr());
            codes.into_iter().map(|code| Action(code as u8)).collect()
        }
    }

    fn screen_height(&self) -> usize {
        self.height
    }

    fn reset(&mut self) {
        let _no_loading = SHARED_TABLES.read();
        self.before_reset = self.system_state();
        self.played.clear();
        // SAFETY: see `handle`.
        unsafe { ale_sys::reset_game(self.handle) }
    }

    // Stella finds collisions by drawing, so it draws every frame.
    fn step(&mut self, action: Action, _draw: bool) -> i32 {
        let _no_loading = SHARED_TABLES.read();
        self.played.push(action.0);
        // SAFETY: see `handle`.
        unsafe { ale_sys::act(self.handle, action.0.into()) }
    }

    fn read_screen(&self, grey: &mut [u8]) {
        assert_eq!(grey.len(), self.height * SCREEN_WIDTH);
        let _no_loading = SHARED_TABLES.read();
        // SAFETY: see `handle`; the size is checked above.
        unsafe { ale_sys::getScreenGrayscale(self.handle, grey.as_mut_ptr()) }
    }

    fn read_colours(&self, rgb: &mut [[u8; 3]]) {
        assert_eq!(rgb.len(), self.height * SCREEN_WIDTH);
        let _no_loading = SHARED_TABLES.read();
        // SAFETY: see `handle`; the size is checked above.
        unsafe { ale_sys::getScreenRGB(self.handle, rgb.as_mut_ptr().cast()) }
    }

    fn ram(&self) -> [u8; RAM_BYTES] {
        let mut ram = [0; RAM_BYTES];
        // SAFETY: see `handle`; ALE writes 128 bytes.
        unsafe { ale_sys::getRAM(self.handle, ram.as_mut_ptr()) };
        ram
    }

    // ALE has no setter, but its state holds the RAM as one word a byte.
    fn set_ram(&mut self, ram: &[u8; RAM_BYTES]) -> Result<()> {
        let words = |ram: [u8; RAM_BYTES]| ram.map(|byte| [byte, 0, 0, 0]).concat();
        let (mut state, old) = (self.system_state(), words(self.ram()));
        let at = state.windows(old.len()).position(|window| window == old);
        let at = at.context("ALE's state does not hold the RAM")?;
        state[at..][..old.len()].copy_from_slice(&words(*ram));
        self.set_system_state(&state)
    }

    fn lives(&self) -> i32 {
        // SAFETY: see `handle`.
        unsafe { ale_sys::lives(self.handle) }
    }

    fn game_over(&self) -> bool {
        // SAFETY: see `handle`.
        unsafe { ale_sys::game_over(self.handle) }
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&(&self.before_reset, &self.played)).expect("plain data")
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (before_reset, played): (&[u8], &[u8]) = postcard::from_bytes(saved)?;
        let known = |&code: &u8| Action::all().any(|action| action.0 == code);
        ensure!(played.iter().all(known), "it has an unknown action");
        self.set_system_state(before_reset)?;
        self.reset();
        for &code in played {
            self.step(Action(code), false);
        }
        Ok(())
    }
}

impl Drop for AleConsole {
    fn drop(&mut self) {
        // SAFETY: see `handle`, which is not used again.
        unsafe { ale_sys::ALE_del(self.handle) }
    }
}
