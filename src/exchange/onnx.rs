//! An agent as an ONNX graph, from raw observations to logits and value.

use anyhow::Result;
use prost::Message;
use tch::Tensor;

use super::export::{CRITIC, Export, Weight, torso_layers};
use super::onnx_messages::*;
use crate::env::{Element, Shape};
use crate::eval::ValueSource;
use crate::net::Scaling;

/// Old enough for runtimes from 2022 on.
const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;

impl Export {
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let mut graph = Graph { name: "paac".into(), ..Graph::default() };
        self.weights.iter().for_each(|weight| graph.store(weight));
        let input = self.add_input(&mut graph)?;
        let mut flow = self.add_torso(&mut graph, "", &input);
        let next_state = self.state_width.map(|width| {
            graph.input.push(Port::of("state", FLOAT, &[width]));
            let (output, next_state) = graph.lstm(&flow, "state");
            flow = output;
            ("next_state", next_state, vec![width])
        });

        let logits = graph.linear("policy", &flow);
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
            let not_a_number = graph.constant("no_value", f64::NAN)?;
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
        Ok(model.encode_to_vec())
    }

    /// Adds the torso whose layers' names start with `prefix`, and gives the name of its features.
    fn add_torso(&self, graph: &mut Graph, prefix: &str, input: &str) -> String {
        torso_layers(self.spec).fold(input.to_owned(), |flow, (layer, stride)| {
            let layer = format!("{prefix}{layer}");
            let sums = match stride {
                Some(stride) => {
                    graph.layer("Conv", &layer, &flow, Attribute::integers("strides", [stride; 2]))
                }
                None => {
                    let flat = graph.apply("Flatten", &[&flow]);
                    graph.linear(&layer, &flat)
                }
            };
            graph.apply("Relu", &[&sums])
        })
    }

    /// Gives the name of what the first layer sees.
    fn add_input(&self, graph: &mut Graph) -> Result<String> {
        let input @ Shape { stack, height, width, element } = self.spec.input;
        let shape = [stack, height, width].map(|length| length as i64);
        let mut flow = "observations".to_owned();
        let kind = if element == Element::Byte { UINT8 } else { FLOAT };
        graph.input.push(Port::of(
            &flow,
            kind,
            if input == Shape::SCREEN { &shape } else { &shape[2..] },
        ));
        if element == Element::Byte {
            [flow] = graph.node("Cast", &[&flow], [Attribute::integer("to", FLOAT.into())]);
            let largest = graph.constant("largest_byte", 255.0)?;
            flow = graph.apply("Div", &[&flow, largest]);
        }
        if self.spec.normalize_inputs {
            flow = graph.apply("Sub", &[&flow, "input.mean"]);
            flow = graph.apply("Mul", &[&flow, "input.scale"]);
            let least = graph.constant("input.least", -Scaling::LIMIT)?;
            let most = graph.constant("input.most", Scaling::LIMIT)?;
            flow = graph.apply("Clip", &[&flow, least, most]);
        }
        Ok(flow)
    }
}

/// Each method adds to the graph, and gives the names of the results.
impl Graph {
    fn store(&mut self, Weight { name, shape, bytes }: &Weight) {
        self.initializer.push(Stored {
            name: name.clone(),
            dims: shape.clone(),
            data_type: FLOAT,
            raw_data: bytes.clone(),
        });
    }

    fn constant<'a>(&mut self, name: &'a str, number: f64) -> Result<&'a str> {
        self.store(&Weight::of(name, &Tensor::from(number as f32))?);
        Ok(name)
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
        let [output] = self.node(operator, inputs, []);
        output
    }

    fn layer(&mut self, operator: &str, layer: &str, input: &str, attribute: Attribute) -> String {
        let [output] = self.node(
            operator,
            &[input, &format!("{layer}.weight"), &format!("{layer}.bias")],
            [attribute],
        );
        output
    }

    fn linear(&mut self, layer: &str, input: &str) -> String {
        self.layer("Gemm", layer, input, Attribute::integer("transB", 1))
    }

    /// One step: the output, and the next state. A state is the output and then the cells.
    fn lstm(&mut self, features: &str, state: &str) -> (String, String) {
        let columns = || [Attribute::integer("axis", 1)];
        let [output, cells] = self.node("Split", &[state], columns());
        let (seen, recalled) =
            (self.linear("lstm_input", features), self.linear("lstm_state", &output));
        let gates = self.apply("Add", &[&seen, &recalled]);
        let [input, forget, candidate, show] = self.node("Split", &[&gates], columns());
        let [input, forget, show] =
            [input, forget, show].map(|gate| self.apply("Sigmoid", &[&gate]));
        let candidate = self.apply("Tanh", &[&candidate]);
        let (kept, added) =
            (self.apply("Mul", &[&forget, &cells]), self.apply("Mul", &[&input, &candidate]));
        let cells = self.apply("Add", &[&kept, &added]);
        let squashed = self.apply("Tanh", &[&cells]);
        let output = self.apply("Mul", &[&show, &squashed]);
        let [next_state] = self.node("Concat", &[&output, &cells], columns());
        (output, next_state)
    }
}
