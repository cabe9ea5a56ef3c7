mod worker;

const VERSION: &str = "first";
