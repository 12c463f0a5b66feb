//! Evaluates a `matchCondition` as the API server does.

use std::sync::Arc;

use cel::extractors::This;
use cel::{Context, Program};
use serde_json::Value;

/// The answer of each condition for an old and a new object.
pub fn compiled(conditions: &[String]) -> impl Fn(&Value, &Value) -> Vec<bool> + use<> {
    let (root, programs) =
        (context(), conditions.iter().map(|it| (it.clone(), Program::compile(it).unwrap())).collect::<Vec<_>>());
    move |old, new| {
        let mut context = root.new_inner_scope();
        context.add_variable_from_value("oldObject", to_cel(old));
        context.add_variable_from_value("object", to_cel(new));
        let answer = |(text, program): &(String, Program)| match program.execute(&context) {
            Ok(cel::Value::Bool(answer)) => answer,
            other => panic!("{other:?} from {text}\nfor {old}\nand {new}"),
        };
        programs.iter().map(answer).collect()
    }
}

/// With those of Kubernetes' own functions that the conditions use.
fn context() -> Context<'static, 'static> {
    type Text = Arc<String>;
    let mut context = Context::default();
    let split = |This(text): This<Text>, by: Text| Arc::new(text.split(&*by).map(cel::Value::from).collect::<Vec<_>>());
    let number = |it: &cel::Value| if let cel::Value::Int(it) = it { *it } else { panic!("{it:?} is no int") };
    let substring = |This(text): This<Text>, from: i64| text[usize::try_from(from).unwrap()..].to_owned();
    let sum = move |This(all): This<Arc<Vec<cel::Value>>>| all.iter().map(number).sum::<i64>();
    let find = |This(text): This<Text>, pattern: Text| {
        regex::Regex::new(&pattern).unwrap().find(&text).map_or("", |it| it.as_str()).to_owned()
    };
    context.add_function("split", split).unwrap();
    context.add_function("substring", substring).unwrap();
    context.add_function("sum", sum).unwrap();
    context.add_function("find", find).unwrap();
    context
}

/// As the API server has it, where every whole number is an int.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Number(number) => number.as_i64().unwrap().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, it)| (name.clone(), to_cel(it)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
        Value::Null | Value::Bool(_) | Value::String(_) => cel::to_value(value).unwrap(),
    }
}
