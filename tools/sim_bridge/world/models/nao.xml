<!-- NAO V6: 0.57 m, 5.4 kg, 25 motors. The torso's origin lies between the hips.
     Link lengths, masses and joint ranges are the published figures, rounded. The shapes are ours.
     The floor and the actuators are added from the robot file. -->
<mujoco model="nao">
  <compiler angle="radian"/>
  <option timestep="0.002"/>
  <default>
    <geom contype="0" conaffinity="0" rgba="0.9 0.91 0.93 1"/>
    <joint armature="0.01"/>
    <default class="dark"><geom rgba="0.16 0.17 0.2 1"/></default>
    <default class="accent"><geom rgba="0.2 0.45 0.9 1"/></default>
    <default class="motor"><geom type="cylinder" rgba="0.3 0.32 0.36 1"/></default>
    <!-- Solid parts meet the ground. Only the feet also meet each other. -->
    <default class="solid"><geom contype="1"/></default>
    <default class="left_foot"><geom type="box" contype="3" rgba="0.16 0.17 0.2 1"/></default>
    <default class="right_foot"><geom type="box" contype="1" conaffinity="2" rgba="0.16 0.17 0.2 1"/></default>
  </default>
  <worldbody>
    <body name="torso" pos="0 0 0.25">
      <freejoint/>
      <inertial mass="1.05" pos="-0.004 0 0.128" diaginertia="0.0031 0.0029 0.0016"/>
      <geom class="solid" type="ellipsoid" size="0.056 0.074 0.078" pos="0 0 0.138"/>
      <geom class="dark" type="cylinder" size="0.034 0.03" pos="0 0 0.06"/>
      <geom type="ellipsoid" size="0.04 0.052 0.032" pos="0 0 0.024"/>
      <geom class="accent" type="ellipsoid" size="0.006 0.012 0.012" pos="0.052 0 0.155"/>
      <body name="neck" pos="0 0 0.2115">
        <inertial mass="0.078" pos="0 0 -0.027" diaginertia="1.6e-5 1.7e-5 6e-6"/>
        <joint name="HeadYaw" axis="0 0 1" range="-2.086 2.086"/>
        <geom class="motor" size="0.018 0.018"/>
        <body name="head">
          <inertial mass="0.659" pos="0.001 0 0.057" diaginertia="7.7e-4 6.8e-4 7.2e-4"/>
          <joint name="HeadPitch" axis="0 1 0" range="-0.672 0.515"/>
          <geom class="solid" type="ellipsoid" size="0.058 0.064 0.052" pos="0.002 0 0.06"/>
          <geom class="accent" type="cylinder" size="0.027" fromto="0 -0.066 0.06 0 0.066 0.06"/>
          <geom class="dark" size="0.01" pos="0.05 0.023 0.06"/>
          <geom class="dark" size="0.01" pos="0.05 -0.023 0.06"/>
        </body>
      </body>
      <body name="left_shoulder" pos="0 0.098 0.185">
        <inertial mass="0.093" pos="-0.002 -0.027 0" diaginertia="1.8e-5 1.4e-5 2e-5"/>
        <joint name="LShoulderPitch" axis="0 1 0" range="-2.086 2.086"/>
        <geom class="accent" size="0.032"/>
        <body name="left_upper_arm">
          <inertial mass="0.158" pos="0.025 0.006 0.003" diaginertia="9e-5 2.7e-4 2.4e-4"/>
          <joint name="LShoulderRoll" axis="0 0 1" range="-0.314 1.326"/>
          <geom class="solid" type="capsule" size="0.024" fromto="0.025 0.006 0 0.08 0.013 0"/>
          <body name="left_elbow" pos="0.105 0.015 0">
            <inertial mass="0.065" pos="-0.027 0 0" diaginertia="6e-6 2.7e-5 2.8e-5"/>
            <joint name="LElbowYaw" axis="1 0 0" range="-2.086 2.086"/>
            <geom class="motor" size="0.02 0.021"/>
            <body name="left_forearm">
              <inertial mass="0.078" pos="0.026 0.003 0" diaginertia="2.5e-5 3.8e-5 3.6e-5"/>
              <joint name="LElbowRoll" axis="0 0 1" range="-1.545 -0.035"/>
              <geom class="solid" type="capsule" size="0.025" fromto="0.032 0 0 0.075 0 0"/>
              <body name="left_wrist" pos="0.056 0 0">
                <inertial mass="0.175" pos="0.033 0 0.003" diaginertia="7e-5 1.4e-4 1.3e-4"/>
                <joint name="LWristYaw" axis="1 0 0" range="-1.824 1.824"/>
                <geom class="dark" contype="1" size="0.018" pos="0.052 0 0"/>
                <body name="left_fingers" pos="0.058 0 0">
                  <inertial mass="0.01" pos="0.01 0 0" diaginertia="1e-6 1e-6 1e-6"/>
                  <joint name="LHand" axis="0 -1 0" range="0 1"/>
                  <geom class="dark" type="ellipsoid" size="0.016 0.015 0.006" pos="0.01 0 -0.004"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_shoulder" pos="0 -0.098 0.185">
        <inertial mass="0.093" pos="-0.002 0.027 0" diaginertia="1.8e-5 1.4e-5 2e-5"/>
        <joint name="RShoulderPitch" axis="0 1 0" range="-2.086 2.086"/>
        <geom class="accent" size="0.032"/>
        <body name="right_upper_arm">
          <inertial mass="0.158" pos="0.025 -0.006 0.003" diaginertia="9e-5 2.7e-4 2.4e-4"/>
          <joint name="RShoulderRoll" axis="0 0 1" range="-1.326 0.314"/>
          <geom class="solid" type="capsule" size="0.024" fromto="0.025 -0.006 0 0.08 -0.013 0"/>
          <body name="right_elbow" pos="0.105 -0.015 0">
            <inertial mass="0.065" pos="-0.027 0 0" diaginertia="6e-6 2.7e-5 2.8e-5"/>
            <joint name="RElbowYaw" axis="1 0 0" range="-2.086 2.086"/>
            <geom class="motor" size="0.02 0.021"/>
            <body name="right_forearm">
              <inertial mass="0.078" pos="0.026 -0.003 0" diaginertia="2.5e-5 3.8e-5 3.6e-5"/>
              <joint name="RElbowRoll" axis="0 0 1" range="0.035 1.545"/>
              <geom class="solid" type="capsule" size="0.025" fromto="0.032 0 0 0.075 0 0"/>
              <body name="right_wrist" pos="0.056 0 0">
                <inertial mass="0.175" pos="0.033 0 0.003" diaginertia="7e-5 1.4e-4 1.3e-4"/>
                <joint name="RWristYaw" axis="1 0 0" range="-1.824 1.824"/>
                <geom class="dark" contype="1" size="0.018" pos="0.052 0 0"/>
                <body name="right_fingers" pos="0.058 0 0">
                  <inertial mass="0.01" pos="0.01 0 0" diaginertia="1e-6 1e-6 1e-6"/>
                  <joint name="RHand" axis="0 -1 0" range="0 1"/>
                  <geom class="dark" type="ellipsoid" size="0.016 0.015 0.006" pos="0.01 0 -0.004"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="left_pelvis" pos="0 0.05 0">
        <inertial mass="0.07" pos="-0.008 -0.011 0.027" diaginertia="2.3e-5 4.8e-5 5e-5"/>
        <joint name="LHipYawPitch" axis="0 1 -1" range="-1.145 0.741"/>
        <body name="left_hip">
          <inertial mass="0.141" pos="-0.015 0 -0.005" diaginertia="2.4e-5 6.1e-5 5.4e-5"/>
          <joint name="LHipRoll" axis="1 0 0" range="-0.379 0.79"/>
          <geom class="dark" contype="1" size="0.032"/>
          <body name="left_thigh">
            <inertial mass="0.39" pos="0.001 0.002 -0.054" diaginertia="5.1e-4 4.7e-4 3e-4"/>
            <joint name="LHipPitch" axis="0 1 0" range="-1.623 0.484"/>
            <geom class="solid" type="capsule" size="0.036" fromto="0.002 0 -0.035 0.002 0 -0.065"/>
            <body name="left_shin" pos="0 0 -0.1">
              <inertial mass="0.301" pos="0.005 0.002 -0.049" diaginertia="4.5e-4 3.9e-4 1.9e-4"/>
              <joint name="LKneePitch" axis="0 1 0" range="-0.092 2.112"/>
              <geom class="motor" size="0.028" fromto="0 -0.034 0 0 0.034 0"/>
              <geom class="accent" type="cylinder" size="0.016" fromto="0 -0.038 0 0 0.038 0"/>
              <geom class="solid" type="capsule" size="0.035" fromto="0.003 0 -0.04 0.002 0 -0.075"/>
              <body name="left_ankle" pos="0 0 -0.103">
                <inertial mass="0.134" pos="0 0 0.007" diaginertia="3.2e-5 6.8e-5 5.5e-5"/>
                <joint name="LAnklePitch" axis="0 1 0" range="-1.186 0.922"/>
                <geom class="motor" size="0.024" fromto="0 -0.032 0 0 0.032 0"/>
                <body name="left_foot">
                  <inertial mass="0.172" pos="0.025 0.003 -0.032" diaginertia="9e-5 3.5e-4 4.1e-4"/>
                  <joint name="LAnkleRoll" axis="1 0 0" range="-0.398 0.769"/>
                  <geom name="left_foot" class="left_foot" size="0.075 0.043 0.006" pos="0.025 0.005 -0.039"/>
                  <geom type="ellipsoid" size="0.073 0.041 0.013" pos="0.025 0.005 -0.031"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_pelvis" pos="0 -0.05 0">
        <inertial mass="0.07" pos="-0.008 0.011 0.027" diaginertia="2.3e-5 4.8e-5 5e-5"/>
        <joint name="RHipYawPitch" axis="0 1 1" range="-1.145 0.741"/>
        <body name="right_hip">
          <inertial mass="0.141" pos="-0.015 0 -0.005" diaginertia="2.4e-5 6.1e-5 5.4e-5"/>
          <joint name="RHipRoll" axis="1 0 0" range="-0.79 0.379"/>
          <geom class="dark" contype="1" size="0.032"/>
          <body name="right_thigh">
            <inertial mass="0.39" pos="0.001 -0.002 -0.054" diaginertia="5.1e-4 4.7e-4 3e-4"/>
            <joint name="RHipPitch" axis="0 1 0" range="-1.623 0.484"/>
            <geom class="solid" type="capsule" size="0.036" fromto="0.002 0 -0.035 0.002 0 -0.065"/>
            <body name="right_shin" pos="0 0 -0.1">
              <inertial mass="0.301" pos="0.005 -0.002 -0.049" diaginertia="4.5e-4 3.9e-4 1.9e-4"/>
              <joint name="RKneePitch" axis="0 1 0" range="-0.092 2.112"/>
              <geom class="motor" size="0.028" fromto="0 0.034 0 0 -0.034 0"/>
              <geom class="accent" type="cylinder" size="0.016" fromto="0 0.038 0 0 -0.038 0"/>
              <geom class="solid" type="capsule" size="0.035" fromto="0.003 0 -0.04 0.002 0 -0.075"/>
              <body name="right_ankle" pos="0 0 -0.103">
                <inertial mass="0.134" pos="0 0 0.007" diaginertia="3.2e-5 6.8e-5 5.5e-5"/>
                <joint name="RAnklePitch" axis="0 1 0" range="-1.186 0.922"/>
                <geom class="motor" size="0.024" fromto="0 0.032 0 0 -0.032 0"/>
                <body name="right_foot">
                  <inertial mass="0.172" pos="0.025 -0.003 -0.032" diaginertia="9e-5 3.5e-4 4.1e-4"/>
                  <joint name="RAnkleRoll" axis="1 0 0" range="-0.769 0.398"/>
                  <geom name="right_foot" class="right_foot" size="0.075 0.043 0.006" pos="0.025 -0.005 -0.039"/>
                  <geom type="ellipsoid" size="0.073 0.041 0.013" pos="0.025 -0.005 -0.031"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality>
    <!-- One motor turns both hips. -->
    <joint joint1="RHipYawPitch" joint2="LHipYawPitch" solref="0.005 1" solimp="0.99 0.999 0.001"/>
  </equality>
</mujoco>
