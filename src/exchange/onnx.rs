//! An agent as an ONNX graph, from raw observations to logits and value.

use paac_nn::histogram::{Bins, Histograms};
use paac_nn::{
    Array, Element, InputNormalization, InputShape, LAYER_NORM_EPSILON, LSTM_CELLS, Primitive,
    Readout, Window,
};
use prost::Message;

use super::export::{CRITIC, Export, support_name};
use super::onnx_messages::*;
use crate::eval::ValueSource;

/// These versions are old enough for runtimes from 2022 on.
const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;

impl Export {
    pub fn to_onnx(&self) -> Vec<u8> {
        let mut graph = Graph { name: "paac".into(), ..Graph::default() };
        self.weights.0.iter().for_each(|(name, array)| graph.store(name, array));
        let input = self.add_input(&mut graph);
        let mut flow = self.add_torso(&mut graph, "", &input);
        let next_state = self.spec.lstm.then(|| {
            let width = 2 * LSTM_CELLS as i64;
            graph.input.push(Port::of("state", FLOAT, &[width]));
            let (output, next_state) = graph.lstm(&flow, "state");
            flow = output;
            ("next_state", next_state, vec![width])
        });

        let mut logits = graph.linear("policy", &flow);
        if let Readout::Histograms(Histograms { bins, .. }) = self.spec.readout {
            logits = graph.values_of_histograms(&logits, self.spec.actions, bins);
        }
        let values = match self.value {
            ValueSource::Head => graph.linear("value", &flow),
            ValueSource::ActionValues | ValueSource::None => logits.clone(),
            ValueSource::Critic(_) => {
                let features = self.add_torso(&mut graph, CRITIC, &input);
                graph.linear(&format!("{CRITIC}value"), &features)
            }
        };
        let [mut value] = graph.node(
            "ReduceMax",
            &[&values],
            [Attribute::integers("axes", [1]), Attribute::integer("keepdims", 0)],
        );
        if let ValueSource::None = self.value {
            // Every file has the same ports, and any number here would pass for an estimate.
            let not_a_number = graph.constant("no_value", f32::NAN);
            value = graph.apply("Add", &[&value, not_a_number]);
        }
        let outputs =
            [("logits", logits, vec![self.spec.actions as i64]), ("value", value, vec![])];
        for (name, source, shape) in outputs.into_iter().chain(next_state) {
            graph.node.push(Node {
                op_type: "Identity".into(),
                input: vec![source],
                output: vec![name.into()],
                attribute: vec![],
            });
            graph.output.push(Port::of(name, FLOAT, &shape));
        }

        let model = Model {
            ir_version: IR_VERSION,
            producer_name: "paac".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: Some(graph),
            opset_import: Some(OperatorSet { version: OPERATOR_SET }),
            metadata_props: self
                .metadata
                .iter()
                .cloned()
                .map(|(key, value)| Entry { key, value })
                .collect(),
        };
        model.encode_to_vec()
    }

    /// Adds the torso whose tensors' names start with `prefix`, and gives the name of its features.
    fn add_torso(&self, graph: &mut Graph, prefix: &str, input: &str) -> String {
        self.spec.lower().run(input.to_owned(), |operation, inputs| {
            let tensors =
                operation.tensor_names().into_iter().map(|name| format!("{prefix}{name}"));
            let names = Vec::from_iter(inputs.iter().copied().cloned().chain(tensors));
            graph.operation(operation.primitive, &Vec::from_iter(names.iter().map(String::as_str)))
        })
    }

    /// Gives the name of what the first operation reads.
    fn add_input(&self, graph: &mut Graph) -> String {
        let input @ InputShape { stack, height, width, element } = self.spec.input;
        let shape = [stack, height, width].map(|length| length as i64);
        let mut flow = "observations".to_owned();
        let kind = if element == Element::Byte { UINT8 } else { FLOAT };
        graph.input.push(Port::of(
            &flow,
            kind,
            if input == InputShape::SCREEN { &shape } else { &shape[2..] },
        ));
        if element == Element::Byte {
            [flow] = graph.node("Cast", &[&flow], [Attribute::integer("to", FLOAT.into())]);
            let largest = graph.constant("largest_byte", 255.0);
            flow = graph.apply("Div", &[&flow, largest]);
        }
        if self.spec.normalize_inputs {
            flow = graph.apply("Sub", &[&flow, "input.mean"]);
            flow = graph.apply("Mul", &[&flow, "input.scale"]);
            let least = graph.constant("input.least", -InputNormalization::LIMIT);
            let most = graph.constant("input.most", InputNormalization::LIMIT);
            flow = graph.apply("Clip", &[&flow, least, most]);
        }
        flow
    }
}

/// Each method adds to the graph, and gives the names of the results.
impl Graph {
    fn store(&mut self, name: &str, array: &Array) {
        self.initializer.push(Stored {
            name: name.into(),
            dims: array.shape().iter().map(|&length| length as i64).collect(),
            data_type: FLOAT,
            raw_data: array.raw_bytes().into(),
        });
    }

    fn constant<'a>(&mut self, name: &'a str, number: f32) -> &'a str {
        self.store(name, &Array::from_floats(&[], vec![number]));
        name
    }

    fn node<const N: usize>(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attributes: impl Into<Vec<Attribute>>,
    ) -> [String; N] {
        let outputs = std::array::from_fn(|part| format!("{operator}_{}_{part}", self.node.len()));
        self.node.push(Node {
            op_type: operator.into(),
            input: inputs.iter().map(|&name| name.into()).collect(),
            output: outputs.to_vec(),
            attribute: attributes.into(),
        });
        outputs
    }

    fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.apply_with(operator, inputs, [])
    }

    fn apply_with(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attributes: impl Into<Vec<Attribute>>,
    ) -> String {
        let [output] = self.node(operator, inputs, attributes);
        output
    }

    /// Adds one of the torso's operations. The `arguments` are its inputs, and then its tensors.
    fn operation(&mut self, primitive: Primitive, arguments: &[&str]) -> String {
        let sliding = |Window { kernel, stride, padding }| {
            [
                Attribute::integers("kernel_shape", [kernel as i64; 2]),
                Attribute::integers("strides", [stride as i64; 2]),
                Attribute::integers("pads", [padding as i64; 4]),
            ]
        };
        match primitive {
            Primitive::Conv { window, .. } => self.apply_with("Conv", arguments, sliding(window)),
            Primitive::Linear { .. } => self.gemm(arguments),
            Primitive::Relu => self.apply("Relu", arguments),
            // ONNX's own operator normalises the last axes, and the channels come second.
            Primitive::LayerNorm => {
                let mean = self.mean_over_channels(arguments[0]);
                let centred = self.apply("Sub", &[arguments[0], &mean]);
                self.divide_by_rms(&centred)
            }
            Primitive::MaxPool(window) => self.apply_with("MaxPool", arguments, sliding(window)),
            Primitive::Add => self.apply("Add", arguments),
            Primitive::Flatten => self.apply("Flatten", arguments),
            #[cfg(feature = "examples")]
            Primitive::RmsNorm => {
                let normalized = self.divide_by_rms(arguments[0]);
                self.apply("Mul", &[&normalized, arguments[1]])
            }
        }
    }

    fn gemm(&mut self, arguments: &[&str]) -> String {
        self.apply_with("Gemm", arguments, [Attribute::integer("transB", 1)])
    }

    /// Adds a head or a map of the LSTM.
    fn linear(&mut self, layer: &str, input: &str) -> String {
        self.gemm(&[input, &format!("{layer}.weight"), &format!("{layer}.bias")])
    }

    fn mean_over_channels(&mut self, input: &str) -> String {
        self.apply_with("ReduceMean", &[input], [Attribute::integers("axes", [1])])
    }

    /// Divides the channels of each position by their root mean square.
    fn divide_by_rms(&mut self, input: &str) -> String {
        let squares = self.apply("Mul", &[input, input]);
        let mean_square = self.mean_over_channels(&squares);
        let epsilon = format!("{mean_square}.epsilon");
        self.constant(&epsilon, LAYER_NORM_EPSILON);
        let mean_square = self.apply("Add", &[&mean_square, &epsilon]);
        let rms = self.apply("Sqrt", &[&mean_square]);
        self.apply("Div", &[input, &rms])
    }

    /// Each action's value: its histogram's mean, taken back out of symlog if the `bins` lie in that.
    fn values_of_histograms(&mut self, logits: &str, actions: usize, bins: Bins) -> String {
        let sides = [0, actions as i64, -1];
        self.initializer.push(Stored {
            name: "histograms.shape".into(),
            dims: vec![sides.len() as i64],
            data_type: INT64,
            raw_data: sides.map(i64::to_le_bytes).concat(),
        });
        let histograms = self.apply("Reshape", &[logits, "histograms.shape"]);
        let probabilities = self.apply("Softmax", &[&histograms]);
        let means = self.apply("MatMul", &[&probabilities, support_name(bins)]);
        if bins == Bins::Asinh {
            return means;
        }
        let (signs, sizes) = (self.apply("Sign", &[&means]), self.apply("Abs", &[&means]));
        let (powers, one) = (self.apply("Exp", &[&sizes]), self.constant("one", 1.0));
        let sizes = self.apply("Sub", &[&powers, one]);
        self.apply("Mul", &[&signs, &sizes])
    }

    /// Gives the LSTM's output and its next state, after one step. A state is the output and then the cells.
    fn lstm(&mut self, features: &str, state: &str) -> (String, String) {
        let columns = || [Attribute::integer("axis", 1)];
        let [output, cells] = self.node("Split", &[state], columns());
        let (from_input, from_state) =
            (self.linear("lstm_input", features), self.linear("lstm_state", &output));
        let gates = self.apply("Add", &[&from_input, &from_state]);
        let [input, forget, candidate, output_gate] = self.node("Split", &[&gates], columns());
        let [input, forget, output_gate] =
            [input, forget, output_gate].map(|gate| self.apply("Sigmoid", &[&gate]));
        let candidate = self.apply("Tanh", &[&candidate]);
        let (kept, added) =
            (self.apply("Mul", &[&forget, &cells]), self.apply("Mul", &[&input, &candidate]));
        let cells = self.apply("Add", &[&kept, &added]);
        let squashed = self.apply("Tanh", &[&cells]);
        let output = self.apply("Mul", &[&output_gate, &squashed]);
        let [next_state] = self.node("Concat", &[&output, &cells], columns());
        (output, next_state)
    }
}
