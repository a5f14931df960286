//! What [`BorrowedTorso`] keeps between passes changes no result. The Python package's tests hold
//! those results to PyTorch's.

use paac_nn::{BorrowedTorso, Pass, Primitive, RecordedPass, Torso, Window};
use paac_pool::Workers;

const PICTURE: usize = 2 * 6 * 6;
const FEATURES: usize = 20;

type Tensors = Vec<Vec<f32>>;

fn operations() -> Torso {
    let mut torso = Torso::new(&[2, 6, 6]);
    let window = Window { kernel: 3, stride: 1, padding: 0 };
    torso.then(Primitive::Conv { channels: 5, window }, "conv");
    torso.then(Primitive::Flatten, "flatten");
    torso.then(Primitive::Linear { width: FEATURES }, "dense");
    torso
}

fn weights(key: usize) -> Tensors {
    let tensor = |size| Vec::from_iter((0..size).map(|it| ((it * key % 17) as f32 - 8.0) / 16.0));
    [5 * 18, 5, FEATURES * 80, FEATURES].map(tensor).into()
}

fn pictures(rows: usize) -> Vec<u8> {
    (0..rows * PICTURE).map(|it| (it * rows % 7 * 40) as u8).collect()
}

struct Subject(BorrowedTorso, Workers);

impl Subject {
    fn new() -> Self {
        Self(BorrowedTorso::new(&operations(), true).unwrap(), Workers::new(2).unwrap())
    }

    fn forward(&mut self, key: usize, rows: usize, pass: Pass) -> (Vec<f32>, Option<RecordedPass>) {
        let (weights, mut features) = (weights(key), vec![0.0; rows * FEATURES]);
        let weights = Vec::from_iter(weights.iter().map(Vec::as_slice));
        let recorded = self.0.forward(&self.1, &weights, &pictures(rows), &mut features, pass);
        (features, recorded.unwrap())
    }

    fn backward(
        &mut self,
        key: usize,
        (features, pass): (Vec<f32>, Option<RecordedPass>),
    ) -> Tensors {
        let (weights, mut gradients) = (weights(key), weights(0));
        let weights = Vec::from_iter(weights.iter().map(Vec::as_slice));
        let mut room = Vec::from_iter(gradients.iter_mut().map(Vec::as_mut_slice));
        self.0.backward(&self.1, &weights, pass.unwrap(), &features, &mut room).unwrap();
        gradients
    }
}

#[test]
fn passes_in_any_order_and_with_changing_weights_equal_those_of_new_torsos() {
    let (mut used, cases) = (Subject::new(), [(3, 40), (3, 5), (5, 5), (7, 71)]);
    // The second round has the first one's spare memory.
    for _ in 0..2 {
        let passes = cases.map(|(key, rows)| {
            let inferred = used.forward(key, rows, Pass::Inference).0;
            assert_eq!(inferred, Subject::new().forward(key, rows, Pass::Inference).0);
            used.forward(key, rows, Pass::Training)
        });
        for ((key, rows), pass) in cases.into_iter().zip(passes) {
            let mut new = Subject::new();
            let expected = new.forward(key, rows, Pass::Training);
            assert_eq!(pass.0, expected.0);
            let gradients = used.backward(key, pass);
            assert!(gradients.iter().all(|tensor| tensor.iter().any(|&it| it != 0.0)));
            assert_eq!(gradients, new.backward(key, expected));
        }
    }
}
