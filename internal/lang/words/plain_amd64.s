#include "textflag.h"

#define SIXTEEN(name, eight) DATA name+0(SB)/8, $eight; DATA name+8(SB)/8, $eight; GLOBL name(SB), RODATA|NOPTR, $16

SIXTEEN(spaces<>, 0x2020202020202020)
SIXTEEN(quotes<>, 0x2222222222222222)
SIXTEEN(backslashes<>, 0x5c5c5c5c5c5c5c5c)

// STOPS sets a bit of DX for each byte of X0 that is not plain. Bytes are compared with a sign, so those beyond ASCII are less than a space.
#define STOPS \
	MOVO X4, X1; PCMPGTB X0, X1; \
	MOVO X5, X2; PCMPEQB X0, X2; \
	PCMPEQB X6, X0; \
	POR X1, X0; POR X2, X0; \
	PMOVMSKB X0, DX; TESTL DX, DX

// func PlainEnd(text string, i int) int
TEXT ·PlainEnd(SB), NOSPLIT, $0-32
	MOVQ text_base+0(FP), SI
	MOVQ text_len+8(FP), BX
	MOVQ i+16(FP), AX
	SUBQ $16, BX              // where the last sixteen bytes start
	JLT  short
	MOVOU spaces<>(SB), X4
	MOVOU quotes<>(SB), X5
	MOVOU backslashes<>(SB), X6
	JMP  test

next:
	MOVOU (SI)(AX*1), X0
	STOPS
	JNZ   found
	ADDQ  $16, AX

test:
	CMPQ AX, BX
	JLT  next

	// The last sixteen overlap bytes before AX, whose bits are shifted out. One more bit stands for the end.
	MOVQ  AX, CX
	SUBQ  BX, CX
	CMPQ  CX, $16
	JGE   done
	MOVOU (SI)(BX*1), X0
	STOPS
	ORL   $0x10000, DX
	SHRL  CX, DX

found:
	BSFL DX, DX
	ADDQ DX, AX

done:
	MOVQ AX, ret+24(FP)
	RET

short:
	JMP ·plainEndByWords(SB)
