fn main() {
    cuda_matrix::main()
}
