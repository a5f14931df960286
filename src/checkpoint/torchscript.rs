//! Writes tensors as a TorchScript module that has only parameters, which `torch.jit.load` opens.
//!
//! Such a file is a zip. `data/n` holds the bytes of the n-th tensor, `code/` declares the module's
//! class, and `data.pkl` is a pickle that builds one instance of it from those bytes.

use std::io::{Cursor, Write};

use anyhow::Result;
use serde_json::json;
use zip::write::FileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

/// libtorch aligns each entry like this, so that a reader can map tensors into memory.
const ALIGNMENT: u16 = 64;
/// This is more than an entry's two zip headers and its padding take.
const ENTRY_OVERHEAD: usize = 256;

/// A contiguous, row-major tensor.
pub struct Parameter<'a> {
    pub name: &'a str,
    /// PyTorch's class for a storage of its element type, such as `FloatStorage`.
    pub storage: &'static str,
    pub shape: &'a [usize],
    pub bytes: &'a [u8],
}

/// The same parameters always give the same bytes.
pub fn write(parameters: &[Parameter]) -> Result<Vec<u8>> {
    let (pickle, source) = (module_pickle(parameters), class_source(parameters));
    let tensors = (0..).zip(parameters).map(|(index, it)| (format!("data/{index}"), it.bytes));
    let others = [
        ("data.pkl", &pickle[..]),
        ("code/__torch__.py", source.as_bytes()),
        ("constants.pkl", &[PROTO, 2, EMPTY_TUPLE, STOP]),
        ("version", b"3\n"),
        ("byteorder", b"little"),
    ];
    let entries = Vec::from_iter(tensors.chain(others.map(|(name, bytes)| (name.into(), bytes))));

    let size = entries.iter().map(|(_, bytes)| bytes.len() + ENTRY_OVERHEAD).sum();
    let mut zip = ZipWriter::new(Cursor::new(Vec::with_capacity(size)));
    let options = FileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::default());
    for (name, bytes) in entries {
        let options = options.large_file(bytes.len() >= u32::MAX as usize);
        zip.start_file_aligned(format!("archive/{name}"), options, ALIGNMENT)?;
        zip.write_all(bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}

/// A dot in a parameter's name would stand for a submodule.
fn attribute(parameter: &Parameter) -> String {
    parameter.name.replace('.', "|")
}

fn class_source(parameters: &[Parameter]) -> String {
    // A JSON string is a Python string too.
    let names = Vec::from_iter(parameters.iter().map(|it| json!(attribute(it)).to_string()));
    let types = names.iter().map(|name| format!("  __annotations__[{name}] = Tensor\n"));
    format!(
        "class Module(Module):\n  __parameters__ = [{}]\n  __buffers__ = []\n{}",
        names.join(", "),
        String::from_iter(types)
    )
}

// The opcodes have the names that Python's `pickletools` gives them.
const BINPERSID: u8 = b'Q';
const BINUNICODE: u8 = b'X';
const BUILD: u8 = b'b';
const EMPTY_DICT: u8 = b'}';
const EMPTY_TUPLE: u8 = b')';
const GLOBAL: u8 = b'c';
const LONG1: u8 = 0x8A;
const MARK: u8 = b'(';
const NEWFALSE: u8 = 0x89;
const NEWOBJ: u8 = 0x81;
const PROTO: u8 = 0x80;
const REDUCE: u8 = b'R';
const SETITEMS: u8 = b'u';
const STOP: u8 = b'.';
const TUPLE: u8 = b't';

fn module_pickle(parameters: &[Parameter]) -> Vec<u8> {
    let item = |(index, it)| [text(&attribute(it)), tensor(index, it)].concat();
    [
        vec![PROTO, 2],
        global("__torch__", "Module"),
        vec![EMPTY_TUPLE, NEWOBJ, EMPTY_DICT, MARK],
        parameters.iter().enumerate().flat_map(item).collect(),
        vec![SETITEMS, BUILD, STOP],
    ]
    .concat()
}

/// Pickles `_rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks)`.
fn tensor(index: usize, &Parameter { storage, shape, .. }: &Parameter) -> Vec<u8> {
    let size = |shape: &[usize]| integer(shape.iter().product());
    let (class, entry) = (global("torch", storage), text(&index.to_string()));
    let storage_id = tuple([text("storage"), class, entry, text("cpu"), size(shape)]);
    let arguments = [
        [storage_id, vec![BINPERSID]].concat(),
        integer(0),
        tuple(shape.iter().copied().map(integer)),
        tuple((1..=shape.len()).map(|inner| size(&shape[inner..]))),
        vec![NEWFALSE],
        call(global("collections", "OrderedDict"), vec![EMPTY_TUPLE]),
    ];
    call(global("torch._utils", "_rebuild_tensor_v2"), tuple(arguments))
}

fn call(function: Vec<u8>, arguments: Vec<u8>) -> Vec<u8> {
    [function, arguments, vec![REDUCE]].concat()
}

fn global(module: &str, name: &str) -> Vec<u8> {
    [&[GLOBAL], format!("{module}\n{name}\n").as_bytes()].concat()
}

fn tuple(items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    [MARK].into_iter().chain(items.into_iter().flatten()).chain([TUPLE]).collect()
}

fn text(text: &str) -> Vec<u8> {
    [&[BINUNICODE][..], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}

fn integer(number: usize) -> Vec<u8> {
    [&[LONG1, 8][..], &(number as u64).to_le_bytes()].concat()
}
