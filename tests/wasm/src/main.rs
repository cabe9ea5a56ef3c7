fn main() {
    game::play();
}
