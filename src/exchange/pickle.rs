//! The pickle of a PyTorch state dict, read as data. A call is only written down, never made.
//!
//! The pickle crates lack the persistent ids with which PyTorch points at a tensor's bytes.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

const DICT: &str = "collections OrderedDict";
const FLOATS: &str = "torch FloatStorage";
const REBUILD_TENSOR: &str = "torch._utils _rebuild_tensor_v2";
const DAMAGED: &str = "its weights' table is damaged";

/// Where a tensor of f32 lies. The offset and the strides count numbers.
#[derive(Debug, PartialEq)]
pub struct TensorPlace {
    pub storage: String,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

/// An index into [`Machine::objects`], so that neither sharing nor nesting costs anything.
type Id = usize;

enum Object<'a> {
    Integer(i64),
    Text(&'a str),
    Name(&'static str),
    Tuple(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// The arguments that would rebuild it.
    Tensor(Id),
    /// None or a truth value.
    Constant,
}

#[derive(Default)]
struct Machine<'a> {
    input: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<i64, Id>,
}

pub fn read_state_dict(pickle: &[u8]) -> Result<Vec<(String, TensorPlace)>> {
    const MOST_TENSORS: usize = 1000;
    let mut machine = Machine { input: pickle, ..Machine::default() };
    let root = machine.run()?;
    let Object::Dict(items) = &machine.objects[root] else { bail!(DAMAGED) };
    ensure!(items.len() <= 2 * MOST_TENSORS, "it has over {MOST_TENSORS} tensors");
    let entry = |&[name, tensor]: &[Id; 2]| Some((machine.text(name)?, machine.place(tensor)?));
    items.as_chunks().0.iter().map(entry).collect::<Option<_>>().context(DAMAGED)
}

impl<'a> Machine<'a> {
    /// The opcodes are those that `torch.save` writes, under the names of Python's `pickletools`.
    fn run(&mut self) -> Result<Id> {
        loop {
            let object = match self.take(1)?[0] {
                // STOP
                b'.' => return Ok(self.pop(1)?[0]),
                // BININT1, BININT2, BININT
                b'K' => Object::Integer(self.number(1)?),
                b'M' => Object::Integer(self.number(2)?),
                b'J' => Object::Integer((self.number(4)? as i32).into()),
                // NONE, NEWTRUE, NEWFALSE
                b'N' | 0x88 | 0x89 => Object::Constant,
                // BINUNICODE
                b'X' => {
                    let length = self.number(4)? as usize;
                    Object::Text(str::from_utf8(self.take(length)?).ok().context(DAMAGED)?)
                }
                // EMPTY_TUPLE, TUPLE1 to TUPLE3, TUPLE
                b')' => Object::Tuple(Vec::new()),
                code @ 0x85..=0x87 => Object::Tuple(self.pop(usize::from(code - 0x84))?),
                b't' => Object::Tuple(self.pop_to_mark()?),
                // EMPTY_DICT
                b'}' => Object::Dict(Vec::new()),
                // GLOBAL
                b'c' => self.name()?,
                // REDUCE
                b'R' => {
                    let call = self.pop(2)?;
                    match (&self.objects[call[0]], self.tuple(call[1])) {
                        (Object::Name(DICT), Some([])) => Object::Dict(Vec::new()),
                        (Object::Name(REBUILD_TENSOR), _) => Object::Tensor(call[1]),
                        _ => bail!(DAMAGED),
                    }
                }
                code => {
                    self.rearrange(code)?;
                    continue;
                }
            };
            self.stack.push(self.objects.len());
            self.objects.push(object);
        }
    }

    /// The opcodes that make no object.
    fn rearrange(&mut self, code: u8) -> Result<()> {
        match code {
            // PROTO
            0x80 => _ = self.take(1)?,
            // MARK
            b'(' => self.marks.push(self.stack.len()),
            // BINPUT, LONG_BINPUT
            b'q' | b'r' => {
                let slot = self.number(if code == b'q' { 1 } else { 4 })?;
                self.memo.insert(slot, *self.stack.last().context(DAMAGED)?);
            }
            // BINGET, LONG_BINGET
            b'h' | b'j' => {
                let slot = self.number(if code == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&slot).context(DAMAGED)?);
            }
            // SETITEM, SETITEMS
            b's' | b'u' => {
                let items = if code == b's' { self.pop(2)? } else { self.pop_to_mark()? };
                match &mut self.objects[*self.stack.last().context(DAMAGED)?] {
                    Object::Dict(dict) if items.len().is_multiple_of(2) => dict.extend(items),
                    _ => bail!(DAMAGED),
                }
            }
            // BINPERSID: the id stands for its storage.
            b'Q' => {}
            // BUILD: a state dict's attributes hold no weights.
            b'b' => _ = self.pop(1)?,
            _ => bail!(DAMAGED),
        }
        Ok(())
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.input.split_off(..count).context(DAMAGED)
    }

    fn number(&mut self, bytes: usize) -> Result<i64> {
        Ok(self.take(bytes)?.iter().rfold(0, |number, &byte| number << 8 | i64::from(byte)))
    }

    fn name(&mut self) -> Result<Object<'a>> {
        let mut line = || {
            let length = self.input.iter().take(200).position(|&byte| byte == b'\n');
            anyhow::Ok(String::from_utf8_lossy(
                self.take(length.context(DAMAGED)? + 1)?.trim_ascii(),
            ))
        };
        let (module, name) = (line()?, line()?);
        let known = [DICT, FLOATS, REBUILD_TENSOR]
            .into_iter()
            .find(|known| *known == format!("{module} {name}"));
        let name = format!("{module}.{name}");
        known.map(Object::Name).with_context(|| {
            format!("its weights need {name:?}, and paac reads only plain f32 tensors")
        })
    }

    fn pop(&mut self, count: usize) -> Result<Vec<Id>> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).context(DAMAGED)?))
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Id>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop(count.context(DAMAGED)?)
    }

    fn tuple(&self, id: Id) -> Option<&[Id]> {
        if let Object::Tuple(items) = &self.objects[id] { Some(items) } else { None }
    }

    fn text(&self, id: Id) -> Option<String> {
        match self.objects[id] {
            Object::Text(text) if text.len() <= 200 => Some(text.into()),
            _ => None,
        }
    }

    fn integer(&self, id: Id) -> Option<usize> {
        match self.objects[id] {
            Object::Integer(integer) => integer.try_into().ok(),
            _ => None,
        }
    }

    fn place(&self, tensor: Id) -> Option<TensorPlace> {
        const MOST_DIMENSIONS: usize = 8;
        let Object::Tensor(arguments) = self.objects[tensor] else { return None };
        // A seventh argument would ask for the tensor to be negated or conjugated.
        let &[storage, offset, shape, strides, _learns, _hooks] = self.tuple(arguments)? else {
            return None;
        };
        let &[_, kind, key, _device, _length] = self.tuple(storage)? else { return None };
        let integers = |id| {
            let items = self.tuple(id).filter(|items| items.len() <= MOST_DIMENSIONS)?;
            items.iter().map(|&item| self.integer(item)).collect::<Option<_>>()
        };
        matches!(self.objects[kind], Object::Name(FLOATS)).then_some(TensorPlace {
            storage: self.text(key)?,
            offset: self.integer(offset)?,
            shape: integers(shape)?,
            strides: integers(strides)?,
        })
    }
}
