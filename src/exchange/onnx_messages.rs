//! The part of `onnx.proto` that paac writes, with its field names and numbers.

use prost::Message;

pub const FLOAT: i32 = 1;
pub const UINT8: i32 = 2;
pub const INT64: i32 = 7;
const ONE_INTEGER: i32 = 2;
const INTEGERS: i32 = 7;

#[derive(Message)]
pub struct Model {
    #[prost(int64, tag = 1)]
    pub ir_version: i64,
    #[prost(string, tag = 2)]
    pub producer_name: String,
    #[prost(string, tag = 3)]
    pub producer_version: String,
    #[prost(message, tag = 7)]
    pub graph: Option<Graph>,
    #[prost(message, tag = 8)]
    pub opset_import: Option<OperatorSet>,
    #[prost(message, repeated, tag = 14)]
    pub metadata_props: Vec<Entry>,
}

#[derive(Message)]
pub struct OperatorSet {
    #[prost(int64, tag = 2)]
    pub version: i64,
}

#[derive(Message)]
pub struct Entry {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(string, tag = 2)]
    pub value: String,
}

#[derive(Message)]
pub struct Graph {
    #[prost(message, repeated, tag = 1)]
    pub node: Vec<Node>,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, repeated, tag = 5)]
    pub initializer: Vec<Stored>,
    #[prost(message, repeated, tag = 11)]
    pub input: Vec<Port>,
    #[prost(message, repeated, tag = 12)]
    pub output: Vec<Port>,
}

#[derive(Message)]
pub struct Node {
    #[prost(string, repeated, tag = 1)]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = 2)]
    pub output: Vec<String>,
    #[prost(string, tag = 4)]
    pub op_type: String,
    #[prost(message, repeated, tag = 5)]
    pub attribute: Vec<Attribute>,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(int64, optional, tag = 3)]
    i: Option<i64>,
    #[prost(int64, repeated, tag = 8)]
    ints: Vec<i64>,
    #[prost(int32, tag = 20)]
    r#type: i32,
}

/// `TensorProto`.
#[derive(Message)]
pub struct Stored {
    #[prost(int64, repeated, tag = 1)]
    pub dims: Vec<i64>,
    #[prost(int32, tag = 2)]
    pub data_type: i32,
    #[prost(string, tag = 8)]
    pub name: String,
    #[prost(bytes, tag = 9)]
    pub raw_data: Vec<u8>,
}

/// `ValueInfoProto`.
#[derive(Message)]
pub struct Port {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    r#type: Type,
}

#[derive(Message)]
struct Type {
    #[prost(message, required, tag = 1)]
    tensor_type: TensorType,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = 1)]
    elem_type: i32,
    #[prost(message, required, tag = 2)]
    shape: TensorShape,
}

#[derive(Message)]
struct TensorShape {
    #[prost(message, repeated, tag = 1)]
    dim: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, optional, tag = 1)]
    dim_value: Option<i64>,
    #[prost(string, optional, tag = 2)]
    dim_param: Option<String>,
}

impl Attribute {
    pub fn integer(name: &str, value: i64) -> Self {
        Self { name: name.into(), i: Some(value), ints: Vec::new(), r#type: ONE_INTEGER }
    }

    pub fn integers(name: &str, values: impl Into<Vec<i64>>) -> Self {
        Self { name: name.into(), i: None, ints: values.into(), r#type: INTEGERS }
    }
}

impl Port {
    /// Any number of rows, each of `row_shape`.
    pub fn of(name: &str, elem_type: i32, row_shape: &[i64]) -> Self {
        let rows = Dimension { dim_value: None, dim_param: Some("N".into()) };
        let fixed = |&length: &i64| Dimension { dim_value: Some(length), dim_param: None };
        let shape =
            TensorShape { dim: [rows].into_iter().chain(row_shape.iter().map(fixed)).collect() };
        Self { name: name.into(), r#type: Type { tensor_type: TensorType { elem_type, shape } } }
    }
}
