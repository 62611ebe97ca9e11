find_package(Eigen3 REQUIRED NO_MODULE)
qport_library(qport_quantizer PUBLIC qport_ir qport_evaluation PRIVATE qport_passes qport_runtime Eigen3::Eigen)
# The statistics and the least squares are plain loops that the compiler has to vectorize.
target_compile_options(qport_quantizer PRIVATE $<$<CONFIG:Release>:-O3> -fno-trapping-math)
