qport_test(vision qport_vision)
