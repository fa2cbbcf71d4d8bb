// One native frame around a callback. Builds that differ in FRAME_BYTES have their call at the same offset.
#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

char relay(void (*callback)(void)) {
  volatile char frame[FRAME_BYTES];
  frame[0] = 0;
  callback();
  return frame[0];
}
