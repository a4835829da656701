CPPFLAGS += -MMD -MP

program: main.o libshape.a
	$(CXX) $(LDFLAGS) main.o -L. -lshape -o $@

libshape.a: shape.o
	$(AR) rcs $@ $^

-include *.d
