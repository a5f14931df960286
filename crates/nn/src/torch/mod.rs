//! The libtorch back end.
pub fn forbid_tf32() {
    todo!()
}
pub fn gpu_count() -> usize {
    todo!()
}
pub fn examine() -> crate::Libtorch {
    todo!()
}
pub struct TorchEngine;
impl TorchEngine {
    pub fn new(_: &crate::NetworkSpec, _: Option<crate::Optimizer>, _: crate::Compute) -> Self {
        todo!()
    }
}
impl crate::engine::Engine for TorchEngine {
    fn forward(
        &mut self,
        _: crate::Observations,
        _: &crate::hidden::Unrolling,
        _: crate::Pass,
    ) -> (crate::Outputs, Vec<f32>) {
        todo!()
    }
    fn backward(&mut self, _: &crate::Outputs, _: &crate::hidden::Unrolling) {
        todo!()
    }
    fn jacobian_vector_product(
        &mut self,
        _: &[f32],
        _: &crate::hidden::Unrolling,
    ) -> crate::Outputs {
        todo!()
    }
    fn clear(&mut self) {
        todo!()
    }
    fn zero_gradient(&mut self, _: usize) {
        todo!()
    }
    fn squared_gradient_norm(&mut self) -> f64 {
        todo!()
    }
    fn step(&mut self, _: crate::optimizer::OptimizerStep) {
        todo!()
    }
    fn normalize_inputs(&mut self, _: crate::InputNormalization) {
        todo!()
    }
    fn read(&self, _: crate::Buffer) -> Vec<f32> {
        todo!()
    }
    fn write(&mut self, _: crate::Buffer, _: &[f32]) {
        todo!()
    }
    fn edit_gradient(&mut self, _: &mut dyn FnMut(&mut [f32])) {
        todo!()
    }
    fn polyak_update(&mut self, _: &dyn std::any::Any, _: f32) {
        todo!()
    }
}
