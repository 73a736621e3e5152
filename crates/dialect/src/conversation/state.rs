//! State that other modules keep in a conversation, each in a type that only its owner can name or change.

use std::{any::Any, sync::OnceLock};

trait Value: Any + Send + Sync {
    fn copy(&self) -> Box<dyn Value>;
}

impl<T: Any + Clone + Send + Sync> Value for T {
    fn copy(&self) -> Box<dyn Value> {
        Box::new(self.clone())
    }
}

pub(crate) trait PartState: Any + Clone + Default + Send + Sync {}

impl<T: Any + Clone + Default + Send + Sync> PartState for T {}

/// One value of each type. It is a linked list so that a reader can add a missing default.
#[derive(Clone, Default)]
pub(super) struct States(OnceLock<Box<Node>>);

struct Node {
    value: Box<dyn Value>,
    next: States,
}

impl Clone for Node {
    fn clone(&self) -> Self {
        Self { value: (*self.value).copy(), next: self.next.clone() }
    }
}

impl States {
    pub(super) fn get<T: PartState>(&self) -> &T {
        let node = self.0.get_or_init(|| Box::new(Node { value: Box::new(T::default()), next: Self::default() }));
        (&*node.value as &dyn Any).downcast_ref().unwrap_or_else(|| node.next.get())
    }

    pub(super) fn get_mut<T: PartState>(&mut self) -> &mut T {
        self.get::<T>();
        let Node { value, next } = &mut **self.0.get_mut().expect("added by `get`");
        (&mut **value as &mut dyn Any).downcast_mut().unwrap_or_else(|| next.get_mut())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_has_its_own_value_and_a_copy_is_independent() {
        let mut states = States::default();
        assert_eq!(*states.get::<u8>(), 0);
        *states.get_mut::<u16>() = 2;
        let copy = states.clone();
        *states.get_mut::<u16>() = 3;
        assert_eq!((*copy.get::<u8>(), *copy.get::<u16>(), *states.get::<u16>()), (0, 2, 3));
    }
}
