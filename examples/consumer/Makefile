# PKG_CONFIG_PATH=KILN_PREFIX/lib/pkgconfig make
KILN := $(shell pkg-config --variable=kiln kiln)

app: main.c out/cpu/scores.o
	$(CC) -Iout/cpu $^ $(shell pkg-config --cflags --libs kiln) -o $@

out/cpu/scores.o: scores.kiln
	$(KILN) compile $< -o out --depfile out/scores.d
-include out/scores.d
