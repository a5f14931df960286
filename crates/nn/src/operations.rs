//! A torso as a list of primitive operations. The main type is [`Torso`].
//!
//! The native kernels, libtorch, ONNX and the Python package each interpret this list, with one arm
//! for each [`Primitive`]. None of them knows the layers that the list was lowered from.

use std::f64::consts::SQRT_2;

use serde::Serialize;

use crate::TensorSpec;

/// LayerNorm adds this to the variance, as PyTorch does.
pub const LAYER_NORM_EPSILON: f32 = 1e-5;

/// What an operation computes. Exports store these names and fields.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Primitive {
    /// A convolution with a bias. Its padding is zeros.
    Conv {
        channels: usize,
        #[serde(flatten)]
        window: Window,
    },
    /// A linear map of a vector, with a bias.
    Linear { width: usize },
    /// `max(x, 0)`, which lets NaN through.
    Relu,
    /// Standardises a vector, or the channels of each position of an image. It has no gain or bias.
    LayerNorm,
    /// The largest number of each window, channel by channel. Its padding is never the largest.
    MaxPool(Window),
    /// The sum of two values of one shape.
    Add,
    /// Makes a vector of an image, channel after channel.
    Flatten,
    /// Divides a vector by its root mean square, and multiplies it by a gain.
    #[cfg(any(test, feature = "examples"))]
    RmsNorm,
}

/// A square window that slides over an image, which is padded alike on all four sides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Window {
    pub kernel: usize,
    pub stride: usize,
    pub padding: usize,
}

impl Window {
    /// The shape of an image with some `channels` at each place that the window takes on `input`.
    fn output(self, input: &[usize], channels: usize) -> Vec<usize> {
        let &[_, height, width] = input else { panic!("{input:?} is not an image") };
        let places = |length: usize| {
            let room = (length + 2 * self.padding).checked_sub(self.kernel);
            room.unwrap_or_else(|| panic!("{self:?} does not fit {input:?}")) / self.stride + 1
        };
        vec![channels, places(height), places(width)]
    }
}

impl Primitive {
    /// Places this primitive over the values `inputs`, each of which has the shape `input`.
    fn over(self, inputs: &[usize], input: &[usize], name: &str) -> Operation {
        let length = || match input {
            &[length] => length,
            _ => panic!("{self:?} takes a vector, not {input:?}"),
        };
        let (output_shape, tensors) = match self {
            Self::Conv { channels, window } => {
                let weight = [channels, input[0], window.kernel, window.kernel];
                (window.output(input, channels), TensorSpec::weight_and_bias(&weight, SQRT_2))
            }
            Self::Linear { width } => {
                (vec![width], TensorSpec::weight_and_bias(&[width, length()], SQRT_2))
            }
            Self::Relu | Self::LayerNorm | Self::Add => (input.into(), vec![]),
            Self::MaxPool(window) => (window.output(input, input[0]), vec![]),
            Self::Flatten => (vec![input.iter().product()], vec![]),
            #[cfg(any(test, feature = "examples"))]
            Self::RmsNorm => (input.into(), vec![TensorSpec::constant("weight", length(), 1.0)]),
        };
        let (inputs, input_shape, name) = (inputs.into(), input.into(), name.into());
        Operation { primitive: self, inputs, input_shape, output_shape, name, tensors }
    }
}

/// A primitive in its place in a torso.
#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub primitive: Primitive,
    /// The values that it reads, by their numbers in the [`Torso`].
    pub inputs: Vec<usize>,
    /// Both shapes are one observation's: `[channels, height, width]`, or `[length]`.
    pub input_shape: Vec<usize>,
    pub output_shape: Vec<usize>,
    /// What the names of its tensors start with, such as `conv1` or `conv1.block2.conv1`.
    pub name: String,
    pub tensors: Vec<TensorSpec>,
}

impl Operation {
    pub fn input_size(&self) -> usize {
        self.input_shape.iter().product()
    }

    pub fn output_size(&self) -> usize {
        self.output_shape.iter().product()
    }

    /// The full name of each tensor, such as `conv1.bias`.
    pub fn tensor_names(&self) -> Vec<String> {
        self.tensors.iter().map(|tensor| format!("{}.{}", self.name, tensor.name)).collect()
    }
}

/// The operations that turn an observation into features, in the order in which they run.
///
/// Value 0 is the observation, and value `n` is the output of the `n`th operation. The last value
/// is the features.
#[derive(Clone, Debug, PartialEq)]
pub struct Torso {
    input_shape: Vec<usize>,
    operations: Vec<Operation>,
}

impl Torso {
    /// A torso whose features are still the observation.
    pub fn new(input_shape: &[usize]) -> Self {
        Self { input_shape: input_shape.into(), operations: Vec::new() }
    }

    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// The number of the last value.
    pub fn last(&self) -> usize {
        self.operations.len()
    }

    pub fn shape_of(&self, value: usize) -> &[usize] {
        value.checked_sub(1).map_or(&self.input_shape, |at| &self.operations[at].output_shape)
    }

    /// Appends an operation. It panics if the `inputs` do not suit the primitive.
    pub fn push(&mut self, primitive: Primitive, inputs: &[usize], name: &str) -> &mut Operation {
        let count = if primitive == Primitive::Add { 2 } else { 1 };
        assert_eq!(inputs.len(), count, "the number of inputs of {primitive:?}");
        let input_shape = self.shape_of(inputs[0]);
        assert!(inputs.iter().all(|&it| self.shape_of(it) == input_shape), "inputs of one shape");
        self.operations.push(primitive.over(inputs, input_shape, name));
        self.operations.last_mut().expect("the new operation")
    }

    /// Appends an operation on the last value.
    pub fn then(&mut self, primitive: Primitive, name: &str) -> &mut Operation {
        self.push(primitive, &[self.last()], name)
    }

    /// The operation that comes right after `value`, if it reads only that and nothing else does.
    /// A back end may then fuse it with the operation before.
    pub fn sole_reader(&self, value: usize) -> Option<&Operation> {
        let next = self.operations.get(value)?;
        (next.inputs == [value] && !self.is_read_from(value + 1, value)).then_some(next)
    }

    fn is_read_from(&self, first_operation: usize, value: usize) -> bool {
        self.operations[first_operation..].iter().any(|it| it.inputs.contains(&value))
    }

    /// Gives the features of an `observation`, where `apply` gives an operation's output from its
    /// inputs. Each value is dropped after its last use.
    pub fn run<T>(&self, observation: T, mut apply: impl FnMut(&Operation, &[&T]) -> T) -> T {
        let mut values = vec![Some(observation)];
        for (index, operation) in self.operations.iter().enumerate() {
            let inputs = operation.inputs.iter().flat_map(|&value| &values[value]);
            values.push(Some(apply(operation, &Vec::from_iter(inputs))));
            for &value in operation.inputs.iter().filter(|&&it| !self.is_read_from(index + 1, it)) {
                values[value] = None;
            }
        }
        values.pop().flatten().expect("the last value")
    }
}
