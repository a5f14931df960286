//! ALE's action codes, and the minimal sets that several games share.

pub const NOOP: u8 = 0;
pub const FIRE: u8 = 1;
pub const UP: u8 = 2;
pub const RIGHT: u8 = 3;
pub const LEFT: u8 = 4;
pub const DOWN: u8 = 5;
pub const UP_RIGHT: u8 = 6;
pub const UP_LEFT: u8 = 7;
pub const DOWN_RIGHT: u8 = 8;
pub const DOWN_LEFT: u8 = 9;
pub const UP_FIRE: u8 = 10;
pub const RIGHT_FIRE: u8 = 11;
pub const LEFT_FIRE: u8 = 12;
pub const DOWN_FIRE: u8 = 13;
pub const UP_RIGHT_FIRE: u8 = 14;
pub const UP_LEFT_FIRE: u8 = 15;
pub const DOWN_RIGHT_FIRE: u8 = 16;
pub const DOWN_LEFT_FIRE: u8 = 17;

pub const ALL: &[u8] = &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17];
pub const EIGHT_WAYS: &[u8] =
    &[NOOP, UP, RIGHT, LEFT, DOWN, UP_RIGHT, UP_LEFT, DOWN_RIGHT, DOWN_LEFT];
pub const EIGHT_WAYS_OR_FIRE: &[u8] =
    &[NOOP, FIRE, UP, RIGHT, LEFT, DOWN, UP_RIGHT, UP_LEFT, DOWN_RIGHT, DOWN_LEFT];
pub const FOUR_WAYS: &[u8] = &[NOOP, UP, RIGHT, LEFT, DOWN];
pub const FOUR_WAYS_OR_FIRE: &[u8] = &[NOOP, FIRE, UP, RIGHT, LEFT, DOWN];
pub const CARDS: &[u8] = &[NOOP, FIRE, UP, DOWN];
pub const FOUR_WAYS_FIRING: &[u8] =
    &[NOOP, FIRE, UP, RIGHT, LEFT, DOWN, UP_FIRE, RIGHT_FIRE, LEFT_FIRE, DOWN_FIRE];
pub const HORIZONTAL_FIRING: &[u8] = &[NOOP, FIRE, RIGHT, LEFT, RIGHT_FIRE, LEFT_FIRE];
pub const VERTICAL_FIRING: &[u8] = &[NOOP, FIRE, UP, DOWN, UP_FIRE, DOWN_FIRE];
pub const PADDLE: &[u8] = &[NOOP, FIRE, RIGHT, LEFT];
